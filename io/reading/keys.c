#include "io/reading/keys.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "io/text/numbers.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

static bool all_whole_numbers(const name_list *names) {
    for (int64_t i = 0; i < names->count; i++)
        if (!is_all_digits(names_get(names, i)))
            return false;
    return true;
}

bool keys_sort(name_list *names, bool numeric, int64_t *places, parnmf_error *error) {
    return names_sort(names, numeric && all_whole_numbers(names), places, error);
}

bool same_names(const name_list *a, const name_list *b) {
    return a->bytes == b->bytes && (!a->bytes || memcmp(a->text, b->text, (size_t)a->bytes) == 0);
}

bool differ_only_in_digits(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

bool same_on_all_ranks(MPI_Comm comm, int64_t value) {
    int64_t greatest[] = {value, ~value};
    all_reduce(comm, greatest, 2, MPI_INT64_T, MPI_MAX);
    return greatest[0] == ~greatest[1];
}

bool names_same_on_all_ranks(MPI_Comm comm, const name_list *names) {
    return comm_size(comm) == 1 ||
           same_on_all_ranks(comm, (int64_t)crc32_z(0, (Bytef *)names->text, (size_t)names->bytes));
}

name_lengths all_name_lengths(MPI_Comm comm, name_lengths own) {
    int64_t longest = all_reduce_int64(comm, own.longest, MPI_MAX);
    return (name_lengths){longest, all_reduce_int64(comm, own.sum, MPI_SUM)};
}

bool names_all_gather(MPI_Comm comm, name_list *names, parnmf_error *error) {
    if (comm_size(comm) == 1)
        return !failed(error);
    int64_t bytes = 0;
    SCOPED char *text = all_gather(comm, names->text, names->bytes, 1, &bytes, error);
    names_free(names);
    if (text)
        names_append_all(names, text, bytes, error);
    return agree(comm, error);
}

bool names_copy_unique(const name_list *names, name_list *copy, parnmf_error *error) {
    return names_append_all(copy, names->text, names->bytes, error) &&
           names_make_unique(copy, error);
}

name_listing names_listed(const name_list *names) {
    name_listing list = {""};
    for (int64_t i = 0, used = 0; i < names->count && used < LENGTH_OF(list.text); i++)
        used += snprintf(list.text + used, sizeof list.text - (size_t)used, "%s%s", i ? ", " : "",
                         names_get(names, i));
    return list;
}

bool append_name_or_number(name_list *list, const name_list *names, int64_t index,
                           parnmf_error *error) {
    char digits[MOST_DIGITS];
    return names->count > 0
               ? names_append(list, names_get(names, index), names_length(names, index), error)
               : names_append(list, digits, (size_t)(write_digits(digits, index) - digits), error);
}

static bool add_text(name_table *table, const char *text, int64_t bytes, parnmf_error *error) {
    for (int64_t at = 0; at < bytes;) {
        size_t length = strlen(text + at);
        if (name_table_add(table, text + at, length, error) < 0)
            return false;
        at += (int64_t)length + 1;
    }
    return true;
}

/* Each rank takes in the keys of the rank `distance` above it, for distances that double. So after
 * log(ranks) steps it has everyone's, and it never holds more than two vocabularies. */
bool keys_spread(MPI_Comm comm, name_table *all, parnmf_error *error) {
    int rank = comm_rank(comm), ranks = comm_size(comm);
    SCOPED int64_t *sent = allocate(ranks + 1, sizeof *sent, error);
    SCOPED int64_t *received = allocate(ranks + 1, sizeof *received, error);
    for (int distance = 1; distance < ranks && agree(comm, error); distance *= 2) {
        for (int r = 0; r <= ranks; r++)
            sent[r] = r > (rank + ranks - distance) % ranks ? all->names.bytes : 0;
        SCOPED char *text = all_to_allv(comm, all->names.text, sent, received, 1, error);
        if (text)
            add_text(all, text, received[ranks], error);
    }
    return agree(comm, error);
}

bool keys_unite(MPI_Comm comm, const name_table *tables, int count, bool numeric, name_list *names,
                int64_t **maps, parnmf_error *error) {
    SCOPED_BY(name_table_free) name_table all = {0};
    for (int t = 0; t < count && !failed(error); t++)
        if ((maps[t] = allocate(tables[t].names.count, sizeof(int64_t), error)))
            name_table_add_all(&all, &tables[t].names, maps[t], error);
    if (!keys_spread(comm, &all, error))
        return false;
    *names = all.names;
    all.names = (name_list){0};
    SCOPED int64_t *places = allocate(names->count, sizeof *places, error);
    if (places && keys_sort(names, numeric, places, error))
        for (int t = 0; t < count; t++)
            for (int64_t i = 0; maps[t] && i < tables[t].names.count; i++)
                maps[t][i] = places[maps[t][i]];
    return agree(comm, error);
}
