#include "io/text/word_counts.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/text/sequence.h"
#include "io/text/utf8.h"

#include <stdio.h>
#include <string.h>

enum { MAX_NAME_BYTES = 1024 };

_Static_assert((int)TEXT_PADDING >= (int)WORD_PADDING, "blocks are read as they are");

word_counter *word_counters_create(shard *s, parnmf_error *error) {
    word_counter *counters = allocate_zeroed(s->threads + 1, sizeof *counters, error);
    const prepare_options *options = &s->options->prepare;
    for (int t = 0; counters && t < s->threads; t++)
        counters[t] = (word_counter){.builder = {.shard = s, .thread = t},
                                     .finder = {.words = &s->column_keys[t],
                                                .plain = options->tokenizer == PLAIN_TOKENIZER,
                                                .marks_phrases = options->ngrams > 1}};
    s->keyed_columns = true;
    return counters;
}

void word_counters_free(word_counter **counters) {
    for (word_counter *counter = *counters; counter && counter->builder.shard; counter++) {
        word_finder_free(&counter->finder);
        names_free(&counter->builder.names);
        names_free(&counter->groups);
        free(counter->builder.entries);
        free(counter->latest);
    }
    release(counters);
}

static bool make_room(word_counter *c, parnmf_error *error) {
    int64_t words = c->finder.words->names.count;
    int64_t entries = c->builder.count + min64(c->finder.found_count, words) + 1;
    if (!reserve(&c->latest, &c->latest_capacity, words, sizeof *c->latest, error) ||
        !reserve(&c->builder.entries, &c->builder.capacity, entries, sizeof(triplet), error))
        return false;
    while (c->known_words < words)
        c->latest[c->known_words++] = 0;
    return true;
}

/* Counts the words that were found. It always writes a new entry, and keeps it only if the word is
 * new to the document: a branch on that could not be predicted. */
static bool tally(word_counter *c, parnmf_error *error) {
    if (!make_room(c, error))
        return false;
    triplet *entries = c->builder.entries;
    const int64_t row = c->documents, first = c->document_start, base = c->earlier_entries + 1;
    int64_t count = c->builder.count;
    for (int64_t i = 0; i < c->finder.found_count; i++) {
        int32_t word = c->finder.found[i];
        int64_t latest = c->latest[word] - base;
        bool is_new = latest < first;
        int64_t entry = is_new ? count : latest;
        entries[count] = (triplet){row, word, 0};
        entries[entry].value++;
        c->latest[word] = entry + base;
        count += is_new;
    }
    c->builder.count = count;
    return true;
}

static bool list_in_order(word_counter *c, parnmf_error *error) {
    fragment_builder *b = &c->builder;
    if (!reserve(&b->entries, &b->capacity, b->count + c->finder.found_count, sizeof(triplet),
                 error))
        return false;
    for (int64_t i = 0; i < c->finder.found_count; i++) {
        int32_t word = c->finder.found[i];
        b->entries[b->count++] = (triplet){c->documents, word & ~FOLLOWS,
                                           word & FOLLOWS ? FOLLOWING_WORD : LEADING_WORD};
    }
    return true;
}

bool count_words(word_counter *counter, const char *text, const char *end, const text_block *block,
                 const char *line, parnmf_error *error) {
    if (!find_words(&counter->finder, text, end, error)) {
        const char *bad = counter->finder.bad_byte;
        return bad && block && refuse_byte(block, line ? line : bad, *bad, error);
    }
    if (!(counter->finder.marks_phrases ? list_in_order : tally)(counter, error))
        return false;
    if (counter->builder.shard->options->details.text)
        text_start_add(&counter->start, text, end);
    return true;
}

/* A name is cut at a character within 1,024 bytes: a longer one is a text. */
size_t document_name_length(const char *name) {
    size_t length = strnlen(name, MAX_NAME_BYTES);
    while ((name[length] & 0xc0) == 0x80)
        length--;
    return length;
}

bool document_group(word_counter *counter, const char *value, size_t length, parnmf_error *error) {
    return names_append(&counter->groups, length ? value : "", length, error);
}

bool end_document(word_counter *counter, const char *name, size_t length, parnmf_error *error) {
    counter->documents++;
    counter->document_start = counter->builder.count;
    const char *values[MOST_FIELDS] = {0};
    for (int64_t f = 0; f < counter->groups.count; f++)
        values[f] = names_get(&counter->groups, f);
    details_name_text(&counter->builder.names, &counter->builder.shard->options->details,
                      &counter->start, values, name, length, error);
    counter->groups.count = counter->groups.bytes = counter->start.length = 0;
    counter->start.cut = false;
    return !failed(error);
}

bool flush_documents(word_counter *counter, int64_t order, parnmf_error *error) {
    int64_t documents = counter->documents;
    counter->earlier_entries += counter->builder.count;
    counter->documents = counter->document_start = 0;
    return documents == 0 || builder_end_block(&counter->builder, order, documents, error);
}

char *begin_line_name(const shard *s, char name[LINE_NAME_BYTES]) {
    const char *path = s->options->pipe_name ? s->options->pipe_name : s->path;
    int length = snprintf(name, LINE_NAME_BYTES, "%.*s:", NAME_MAX, basename(path));
    replace_bad_bytes(name);
    return name + length;
}

typedef struct {
    word_counter *counters;
    line_counter count;
    sequence lines; /* of a plain file's blocks; those of a compressed one know their lines */
    _Atomic int64_t blank_lines;
} line_scan;

static bool count_block(const text_block *block, void *context, parnmf_error *error) {
    line_scan *scan = context;
    int64_t blank_lines = 0;
    word_counter *counter = &scan->counters[block->thread];
    int64_t number =
        block->first_line ? block->first_line : sequence_start(&scan->lines, block->order) + 1;
    char name[LINE_NAME_BYTES], *digits = begin_line_name(counter->builder.shard, name);
    document_line line = {block, block->begin, .name = name};
    for (; line.begin < block->end; line.begin = line.end + 1) {
        line.end = memchr(line.begin, '\n', (size_t)(block->end - line.begin));
        line.name_length = (size_t)(write_digits(digits, number++) - name);
        line.blank = line.begin + strspn(line.begin, " \t\r") == line.end;
        blank_lines += line.blank;
        if (!scan->count(counter, &line, error))
            return false;
    }
    scan->blank_lines += blank_lines;
    return flush_documents(counter, block->order, error);
}

/* Documents are named by their lines, which a first quick pass numbers. */
bool count_by_lines(shard *s, line_counter count, int64_t *blank_lines, parnmf_error *error) {
    SCOPED_BY(text_close) text_file file = {0};
    SCOPED_BY(word_counters_free) word_counter *counters = word_counters_create(s, error);
    line_scan scan = {counters, count};
    if (counters)
        text_open(&file, s->path, error);
    if (agree(s->comm, error) && !file.stream.compressed)
        sequence_of_blocks(&file, s->comm, s->threads, count_lines_in, &scan.lines, error);
    text_scan(&file, s->comm, s->threads, count_block, &scan, error);
    sequence_free(&scan.lines);
    *blank_lines = all_reduce_int64(s->comm, scan.blank_lines, MPI_SUM);
    return !failed(error);
}
