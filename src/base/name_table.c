#include "base/name_table.h"

#include "base/integers.h"
#include "base/memory.h"

#include <string.h>

/* Open addressing. A slot holds a name of up to 8 bytes whole, so that looking up a common word
 * touches one cache line. */
struct name_slot {
    uint64_t digest;
    uint32_t length;
    int32_t number_plus_one; /* 0: vacant */
};

static uint64_t load(const char *bytes, size_t count) {
    uint64_t word = 0;
    memcpy(&word, bytes, count);
    return word;
}

/* Differs between any two names of one length up to 8; a hash for longer ones. */
static inline uint64_t digest_of(const char *name, size_t length) {
    if (length < 4)
        return length ? load(name, 1) | load(name + length / 2, 1) << 8 |
                            load(name + length - 1, 1) << 16
                      : 0;
    if (length <= 8)
        return load(name, 4) | load(name + length - 4, 4) << 32;
    uint64_t hash = 0;
    for (size_t at = 0; at + 8 < length; at += 8) {
        hash = (hash ^ load(name + at, 8)) * 0xbf58476d1ce4e5b9U;
        hash ^= hash >> 29;
    }
    return hash ^ load(name + length - 8, 8);
}

static inline int64_t home_of(uint64_t digest, size_t length, int64_t slot_count) {
    uint64_t hash = (digest + length) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ (hash >> 32)) * 0x94d049bb133111ebU;
    return (int64_t)(hash >> 31) & (slot_count - 1);
}

/* The name's slot, or the vacant one where it belongs. */
static inline name_slot *probe(const name_table *table, const char *name, size_t length,
                               uint64_t digest) {
    int64_t at = home_of(digest, length, table->slot_count);
    for (;; at = (at + 1) & (table->slot_count - 1)) {
        name_slot *slot = &table->slots[at];
        if (!slot->number_plus_one ||
            (slot->digest == digest && slot->length == length &&
             (length <= 8 ||
              memcmp(names_get(&table->names, slot->number_plus_one - 1), name, length) == 0)))
            return slot;
    }
}

static bool grow(name_table *table, parnmf_error *error) {
    if (table->names.count >= 1 << 30)
        return fail(error, PARNMF_BAD_INPUT, "more than 2^30 distinct names");
    int64_t count = max64(64, 2 * table->slot_count);
    name_slot *slots = allocate_zeroed(count, sizeof *slots, error);
    if (!slots)
        return false;
    for (int64_t i = 0; i < table->slot_count; i++) {
        name_slot slot = table->slots[i];
        if (!slot.number_plus_one)
            continue;
        int64_t at = home_of(slot.digest, slot.length, count);
        while (slots[at].number_plus_one)
            at = (at + 1) & (count - 1);
        slots[at] = slot;
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return true;
}

int64_t name_table_find(const name_table *table, const char *name, size_t length) {
    if (!table->slots)
        return -1;
    return probe(table, name, length, digest_of(name, length))->number_plus_one - 1;
}

int64_t name_table_add(name_table *table, const char *name, size_t length, parnmf_error *error) {
    if (2 * table->names.count >= table->slot_count && !grow(table, error))
        return -1;
    uint64_t digest = digest_of(name, length);
    name_slot *slot = probe(table, name, length, digest);
    if (!slot->number_plus_one) {
        if (!names_append(&table->names, name, length, error))
            return -1;
        *slot = (name_slot){digest, (uint32_t)length, (int32_t)table->names.count};
    }
    return slot->number_plus_one - 1;
}

bool name_table_add_all(name_table *table, const name_list *names, int64_t *numbers,
                        parnmf_error *error) {
    for (int64_t i = 0; i < names->count; i++) {
        int64_t number = name_table_add(table, names_get(names, i), names_length(names, i), error);
        if (number < 0)
            return false;
        if (numbers)
            numbers[i] = number;
    }
    return true;
}

void name_table_free(name_table *table) {
    names_free(&table->names);
    free(table->slots);
    *table = (name_table){0};
}

/* Appends the name with the first suffix after *suffix that makes it new. */
static bool append_renamed(name_list *names, name_table *taken, const char *name, int64_t *suffix,
                           parnmf_error *error) {
    for (int64_t known = taken->names.count;;) {
        SCOPED char *renamed = format_text(error, "%s-%lld", name, (long long)++*suffix);
        if (!renamed || name_table_add(taken, renamed, strlen(renamed), error) < 0)
            return false;
        if (taken->names.count > known)
            return names_append(names, renamed, strlen(renamed), error);
    }
}

bool names_make_unique(name_list *names, parnmf_error *error) {
    SCOPED_BY(name_table_free) name_table taken = {0};
    SCOPED int64_t *numbers = allocate(names->count, sizeof *numbers, error);
    SCOPED int64_t *suffixes = allocate_zeroed(names->count, sizeof *suffixes, error);
    if (!numbers || !suffixes || !name_table_add_all(&taken, names, numbers, error))
        return false;
    if (taken.names.count == names->count)
        return true;
    SCOPED_BY(names_free) name_list old = *names;
    *names = (name_list){0};
    for (int64_t i = 0, distinct = 0; i < old.count; i++) {
        const char *name = names_get(&old, i);
        bool is_first = numbers[i] == distinct;
        distinct += is_first;
        if (is_first ? !names_append(names, name, names_length(&old, i), error)
                     : !append_renamed(names, &taken, name, &suffixes[numbers[i]], error))
            return false;
    }
    return true;
}

/* The first bytes as a number, or the length, settle most comparisons without touching the text. */
typedef struct {
    uint64_t prefix;
    int64_t index;
} sort_key;

static int compare_keys(const void *left, const void *right, void *names) {
    const sort_key *a = left, *b = right;
    return strcmp(names_get(names, a->index), names_get(names, b->index));
}

/* A radix sort on the prefixes, which leaves qsort only the runs that share one. */
static void sort_keys(sort_key *keys, sort_key *spare, name_list *names) {
    for (int shift = 0; shift < 64; shift += 8) {
        sort_key *from = shift % 16 ? spare : keys, *to = shift % 16 ? keys : spare;
        int64_t places[256 + 1] = {0};
        for (int64_t i = 0; i < names->count; i++)
            places[from[i].prefix >> shift & 255]++;
        sizes_to_offsets(places, 256);
        for (int64_t i = 0; i < names->count; i++)
            to[places[from[i].prefix >> shift & 255]++] = from[i];
    }
    for (int64_t first = 0, end = 0; first < names->count; first = end) {
        while (end < names->count && keys[end].prefix == keys[first].prefix)
            end++;
        if (end - first > 1)
            qsort_r(keys + first, (size_t)(end - first), sizeof *keys, compare_keys, names);
    }
}

bool names_sort(name_list *names, bool shorter_first, int64_t *places, parnmf_error *error) {
    SCOPED sort_key *keys = allocate(2 * names->count, sizeof *keys, error);
    if (!keys)
        return false;
    for (int64_t i = 0; i < names->count; i++) {
        const unsigned char *name = (const unsigned char *)names_get(names, i);
        keys[i] = (sort_key){shorter_first ? names_length(names, i) : 0, i};
        for (int at = 0; !shorter_first && at < 8 && name[at]; at++)
            keys[i].prefix |= (uint64_t)name[at] << (56 - 8 * at);
    }
    sort_keys(keys, keys + names->count, names);
    SCOPED_BY(names_free) name_list old = *names;
    *names = (name_list){0};
    for (int64_t i = 0; i < old.count; i++) {
        int64_t index = keys[i].index;
        places[index] = i;
        if (!names_append(names, names_get(&old, index), names_length(&old, index), error))
            return false;
    }
    return true;
}
