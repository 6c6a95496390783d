/* Matrix Market: a banner, a size line, then coordinates, or a dense array column by column. */
#include "io/formats/coordinates.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "io/text/numbers.h"
#include "io/text/sequence.h"

#include <stdio.h>

static const char BANNER[] = "MatrixMarket";

/* The text after the banner's first word, or NULL. */
static const char *after_banner(const char *line) {
    line += strspn(line, " \t\r\n");
    size_t marks = strspn(line, "%");
    line = skip_blanks(line + marks);
    return marks && strncasecmp(line, BANNER, strlen(BANNER)) == 0 ? line + strlen(BANNER) : NULL;
}

/* The position among `choices` of the word at *at, which it moves past that word; or else -1. */
static int take_word(const char **at, const char *const *choices) {
    const char *word = skip_blanks(*at);
    size_t length = (size_t)quoted_length(word);
    *at = word;
    for (int i = 0; choices[i]; i++)
        if (strlen(choices[i]) == length && strncasecmp(word, choices[i], length) == 0) {
            *at += length;
            return i;
        }
    return -1;
}

static bool read_banner(const shard *s, const text_block *line, coordinate_header *header,
                        parnmf_error *error) {
    enum { PATTERN, COMPLEX };
    enum { GENERAL, SKEW };
    static const char *const words[4][7] = {
        {"matrix"},
        {"coordinate", "array"},
        {"pattern", "complex", "real", "double", "integer", "unsigned-integer"},
        {"general", "skew-symmetric", "symmetric", "hermitian"}};
    const char *at = after_banner(line->begin);
    if (!at)
        return fail_at(line, line->begin, error, "a Matrix Market file begins with %%%%%s", BANNER);
    int chosen[4];
    for (int w = 0; w < 4; w++)
        if ((chosen[w] = take_word(&at, words[w])) < 0)
            return fail_at(line, at, error,
                           "'%.*s' does not fit a banner like "
                           "'%%%%MatrixMarket matrix coordinate real general'",
                           quoted_length(at), at);
    header->dense = chosen[1] == 1;
    header->pattern = chosen[2] == PATTERN;
    header->mirror = chosen[3] == GENERAL ? 0 : chosen[3] == SKEW ? -1 : 1;
    if (chosen[2] == COMPLEX)
        return fail_at(line, at, error, "a complex matrix cannot be factorized");
    if (chosen[3] == SKEW && !s->signed_values)
        return fail_at(line, at, error,
                       "a skew-symmetric matrix has negative values, and cannot be factorized");
    return !(header->dense && header->pattern) ||
           fail_at(line, at, error, "an array has no pattern form");
}

/* The first row that an array lists of a column: a symmetric one lists its lower triangle. */
static int64_t first_listed_row(const coordinate_header *header, int64_t column) {
    return header->mirror ? column + (header->mirror < 0) : 0;
}

/* How many values an array lists before a column. */
static int64_t listed_before(const coordinate_header *header, int64_t column) {
    int64_t skipped = header->mirror ? column * (column - header->mirror) / 2 : 0;
    return column * header->rows - skipped;
}

static bool read_sizes(const text_block *line, coordinate_header *header, parnmf_error *error) {
    int64_t sizes[3] = {0}, cells = 0;
    bool dense = header->dense;
    if (scan_index_line(line->begin, sizes, 3) != (dense ? 2 : 3))
        return fail_at(line, line->begin, error, "expected the numbers of %s",
                       dense ? "rows and columns" : "rows, columns and entries");
    header->rows = sizes[0];
    header->cols = sizes[1];
    if (header->mirror && header->rows != header->cols)
        return fail_at(line, line->begin, error, "a symmetric matrix must be square");
    if (dense && __builtin_mul_overflow(sizes[0] + 1, sizes[1], &cells))
        return fail_at(line, line->begin, error, "no file can hold an array of this size");
    header->entries = dense ? listed_before(header, header->cols) : sizes[2];
    return true;
}

static bool read_header(const shard *s, text_file *file, coordinate_header *header,
                        parnmf_error *error) {
    text_block line;
    do {
        if (!text_next_line(file, &line, error))
            return fail(error, PARNMF_BAD_INPUT, "%s is empty", file->stream.path);
    } while (*skip_blanks(line.begin) == '\n');
    if (!read_banner(s, &line, header, error))
        return false;
    /* gensim leaves room for the sizes, and fills them in last. */
    for (bool unfilled = false; text_next_line(file, &line, error);) {
        const char *word = skip_blanks(line.begin);
        if (*word != '\n' && *word != '%')
            return unfilled ? fail_at(&line, word, error,
                                      "the size line before this is blank; gensim did not finish "
                                      "writing the file")
                            : read_sizes(&line, header, error);
        unfilled = *word == '\n' && line.first_line == 2 && word - line.begin >= 50;
    }
    return fail(error, PARNMF_BAD_INPUT, "%s ends before its size line", file->stream.path);
}

/* A value's place in an array follows from how many come before it, so the file is read twice. */
typedef struct {
    coordinate_header header;
    fragment_builder *builders;
    sequence starts;
} array_scan;

static void array_scan_free(array_scan *scan) {
    builders_free(&scan->builders);
    sequence_free(&scan->starts);
}

/* The next word that is in no comment, or the block's end. */
static const char *next_value(const char *at, const char *end) {
    while (at < end && (ends_word(*at) || *at == '%'))
        at = *at == '%' ? rawmemchr(at, '\n') : at + 1;
    return at;
}

static int64_t count_values(const text_block *block) {
    int64_t count = 0;
    for (const char *at = block->begin; (at = next_value(at, block->end)) < block->end; count++)
        while (!ends_word(*at))
            at++;
    return count;
}

/* The row and column of the value at a position in the list. */
static triplet locate_value(const coordinate_header *header, int64_t position) {
    int64_t low = 0, high = header->cols;
    while (low + 1 < high) {
        int64_t middle = low + (high - low) / 2;
        *(listed_before(header, middle) <= position ? &low : &high) = middle;
    }
    return (triplet){first_listed_row(header, low) + position - listed_before(header, low), low};
}

static bool parse_values(const text_block *block, void *context, parnmf_error *error) {
    const array_scan *scan = context;
    const coordinate_header *header = &scan->header;
    triplet entry = locate_value(header, sequence_start(&scan->starts, block->order));
    for (const char *at = block->begin; (at = next_value(at, block->end)) < block->end;) {
        const char *word = at;
        if (!(at = scan_number(word, '.', &entry.value)) || !ends_word(*at))
            return fail_at(block, word, error, "'%.*s' is not a number", quoted_length(word), word);
        if (entry.column >= header->cols || entry.row >= header->rows)
            return fail_at(block, word, error, "the file grew while it was read");
        if (!add_coordinate(&scan->builders[block->thread], header, entry, block, word, error))
            return false;
        if (++entry.row == header->rows)
            entry.row = first_listed_row(header, ++entry.column);
    }
    return true;
}

static bool open_matrix(shard *s, const char *path, text_file *file, coordinate_header *header,
                        parnmf_error *error) {
    if (!text_open(file, path, error) || !read_header(s, file, header, error))
        return false;
    s->rows = header->transposed ? header->cols : header->rows;
    s->cols = header->transposed ? header->rows : header->cols;
    return true;
}

static bool read_array(shard *s, text_file *file, coordinate_header header, parnmf_error *error) {
    SCOPED_BY(array_scan_free) array_scan scan = {header, builders_create(s, false, error)};
    const char *path = file->stream.path;
    if (!sequence_of_blocks(file, s->comm, s->threads, count_values, &scan.starts, error) ||
        !check_entry_count(path, header.entries, scan.starts.total, error))
        return false;
    text_close(file);
    open_matrix(s, path, file, &header, error);
    return text_scan(file, s->comm, s->threads, parse_values, &scan, error) &&
           builders_finish(scan.builders, error);
}

bool read_matrix_market(shard *s, const char *path, bool transposed, parnmf_error *error) {
    SCOPED_BY(text_close) text_file file = {0};
    coordinate_header header = {.transposed = transposed};
    open_matrix(s, path, &file, &header, error);
    return agree(s->comm, error) && (header.dense ? read_array(s, &file, header, error)
                                                  : read_coordinates(s, &file, &header, error));
}

/* An array does not say how many of its values are zero. */
int64_t read_matrix_market_size(shard *s, const char *path, bool transposed, parnmf_error *error) {
    SCOPED_BY(text_close) text_file file = {0};
    coordinate_header header = {.transposed = transposed};
    bool stated = open_matrix(s, path, &file, &header, error) && !header.dense;
    return stated ? credible_entries(&file, &header) : 0;
}

static bool read_shard(shard *s, parnmf_error *error) {
    return read_matrix_market(s, s->path, false, error);
}

static int64_t read_size(shard *s, parnmf_error *error) {
    return read_matrix_market_size(s, s->path, false, error);
}

static bool recognizes(const file_head *head) {
    return !head->is_folder && (after_banner(head->bytes) || has_extension(head, " mtx mm "));
}

const matrix_format matrix_market_format = {.name = "mtx",
                                            .title = "Matrix Market",
                                            .samples = "the file's rows",
                                            .recognizes = recognizes,
                                            .read = read_shard,
                                            .read_size = read_size};
