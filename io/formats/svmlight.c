/* svmlight, or libsvm: a row a line, as `labels [qid:N] index:value ... [# comment]`. */
#include "base/memory.h"
#include "io/reading/fragment_builder.h"
#include "io/text/numbers.h"

enum { TELLING_PAIRS = 100 };

static bool ends_row(char c) {
    return c == '\n' || c == '#';
}

/* Moves past the labels, which may be absent, and the query's number. */
static const char *skip_labels(const char *at) {
    const char *end = at + strspn(at, "0123456789+-.,eE");
    if (ends_word(*end) || *end == '#')
        at = skip_blanks(end);
    if (strncmp(at, "qid:", 4) == 0)
        at = skip_blanks(at + 4 + strspn(at + 4, "0123456789"));
    return at;
}

/* Returns the next word, or NULL if this one is no pair. */
static inline const char *scan_pair(const char *at, triplet *entry) {
    if (!(at = scan_index(at, &entry->column)) || *at != ':' ||
        !(at = scan_number(at + 1, '.', &entry->value)))
        return NULL;
    return is_blank(*at) || ends_row(*at) ? skip_blanks(at) : NULL;
}

static bool parse_row(const text_block *block, const char *line, int64_t row,
                      fragment_builder *builder, parnmf_error *error) {
    triplet entry = {row};
    for (const char *at = skip_labels(line); !ends_row(*at);) {
        const char *word = at;
        if (!(at = scan_pair(word, &entry)))
            return fail_at(block, line, error, "'%.*s' is not index:value", quoted_length(word),
                           word);
        if (!value_passes(builder->shard, entry.value))
            return fail_at(block, line, error, "index %lld is %g: %s", (long long)entry.column,
                           entry.value, value_fault(entry.value));
        if (!builder_see_index(builder, PARNMF_H, entry.column, block, line, error) ||
            (value_is_kept(builder->shard, entry.value) && !builder_add(builder, entry, error)))
            return false;
    }
    return true;
}

static bool parse_block(const text_block *block, void *builders, parnmf_error *error) {
    fragment_builder *builder = (fragment_builder *)builders + block->thread;
    int64_t rows = 0;
    for (const char *at = block->begin; at < block->end; at = next_line(at))
        if (!ends_row(*skip_blanks(at)) &&
            !parse_row(block, skip_blanks(at), rows++, builder, error))
            return false;
    return builder_end_block(builder, block->order, rows, error);
}

/* scikit-learn may say so in the comments at the top. */
static bool says_zero_based(const text_file *file) {
    static const char comment[] = "# Column indices are zero-based";
    const char *line = file->ahead.bytes + file->taken;
    while (*line == '#' && strncmp(line, comment, strlen(comment)) != 0 && strchr(line, '\n'))
        line = next_line(line);
    return strncmp(line, comment, strlen(comment)) == 0;
}

static bool read_shard(shard *s, parnmf_error *error) {
    if (s->options->index_base == BASE_NAMES)
        return fail(error, PARNMF_BAD_ARGUMENT, "svmlight takes `index_base=0` or 1");
    SCOPED_BY(text_close) text_file file = {0};
    SCOPED_BY(builders_free) fragment_builder *builders = builders_create(s, true, error);
    s->saw_index_zero = text_open(&file, s->path, error) && says_zero_based(&file);
    if (s->saw_index_zero && s->options->index_base == BASE_ONE)
        record_failure(error, PARNMF_BAD_INPUT,
                       "%s says that its indices count from 0; add `index_base=0`", s->path);
    if (!text_scan(&file, s->comm, s->threads, parse_block, builders, error))
        return false;
    builders_find_shape(builders);
    s->open_columns = true;
    return true;
}

/* It is enough that pairs outnumber the other words, labels aside. So a damaged file is refused
 * with its line, and not taken for text. */
static bool recognizes(const file_head *head) {
    int pairs = 0, others = 0;
    for (const char *at = head->bytes; at < head->end && pairs + others < TELLING_PAIRS;
         at = next_line(at)) {
        triplet entry;
        for (at = skip_labels(skip_blanks(at)); *at && !ends_row(*at); at = skip_blanks(at)) {
            ++*(scan_pair(at, &entry) ? &pairs : &others);
            at += strcspn(at, " \t\r\n");
        }
    }
    return !head->is_folder && (has_extension(head, " svm svmlight libsvm ") ||
                                (pairs > others && !has_extension(head, " csv tsv ")));
}

const matrix_format svmlight_format = {.name = "svmlight",
                                       .title = "svmlight",
                                       .samples = "lines",
                                       .recognizes = recognizes,
                                       .read = read_shard};
