#include "io/formats/csv/csv.h"

#include "base/memory.h"
#include "io/text/numbers.h"

enum { SAMPLE_BYTES = 1 << 20, HEADER_SCORE = 1 << 30 };

/* A wide table gives fewer rows, but at least a few. */
static bool read_start(csv_sample *s, parnmf_error *error) {
    for (const char *rest = NULL; text_refill(&s->file, rest, &s->block, error);) {
        bool wide = s->block.end - (rest = s->block.begin) >= SAMPLE_BYTES;
        if (s->file.at_end || count_lines_in(&s->block) > (wide ? TELLING_RUN : 2 * SAMPLE_ROWS))
            return true;
    }
    return false;
}

/* The commonest count of fields, the later one in a tie, less those that are empty throughout. */
static int64_t find_width(const csv_sample *s) {
    int64_t commonest = 0, width = 0;
    for (int i = 0, most = 0; i < s->count; i++) {
        int alike = 0;
        for (int j = 0; j < s->count; j++)
            alike += s->rows[j].count == s->rows[i].count;
        commonest = alike >= most ? s->rows[i].count : commonest;
        most = alike >= most ? alike : most;
    }
    for (int i = 0; i < s->count; i++)
        if (s->rows[i].count == commonest)
            width = max64(width, record_width(&s->rows[i]));
    return width;
}

static void take_rows(csv_sample *s, const char *at, char delimiter, parnmf_error *error) {
    const char *end = whole_lines_end(&s->block);
    s->delimiter = delimiter;
    s->rows = s->with_titles;
    for (s->count = 0; at < end && s->count < SAMPLE_ROWS;) {
        record *row = &s->rows[s->count];
        if (!record_split(row, delimiter, 0, at, end, error) ||
            (row->fault == QUOTE_UNCLOSED && delimiter != '\t' && s->count > 0))
            break;
        s->count += row->filled > 0;
        at = row->end;
    }
    s->width = find_width(s);
}

/* The first row that has the field, or -1. */
static int row_naming(const csv_sample *s, const char *field) {
    for (int i = 0; field && i < s->count; i++)
        if (record_find(&s->rows[i], field, 0) >= 0)
            return i;
    return -1;
}

/* A delimiter is better if it gives more rows of one width, with more numbers in them. For
 * documents, the best one gives a header that has their field. */
static int64_t score_delimiter(const csv_sample *s, const char *text_field) {
    int header = row_naming(s, text_field);
    int64_t score = 0;
    for (int i = 0; header < 0 && s->width > 1 && i < s->count; i++)
        if (record_width(&s->rows[i]) <= s->width && s->rows[i].count >= s->width)
            score += 1 + count_numbers(&s->rows[i]);
    return header < 0 ? score : (s->rows[header].count - 1) * HEADER_SCORE;
}

static char find_delimiter(csv_sample *s, const char *first, const char *marks,
                           const char *text_field, parnmf_error *error) {
    char best = strcasestr(basename(s->file.stream.path), ".tsv") ? '\t' : NO_DELIMITER;
    int64_t best_score = 0;
    for (; *marks; marks++)
        if (*marks == ':' ? strstr(first, "::") : strchr(first, *marks)) {
            take_rows(s, first, *marks, error);
            int64_t score = score_delimiter(s, text_field);
            best = (char)(score > best_score ? *marks : best);
            best_score = max64(score, best_score);
        }
    return best;
}

/* A title is narrower than the table, and stands above a row of names or ends in no number. R's
 * header lacks just one field, and is no title. */
static bool is_title(const csv_sample *s, const record *row) {
    bool narrow = s->delimiter == ' ' ? row->count != s->width
                                      : row->filled < min64(3, s->width) && *record_field(row, 0);
    bool ends_unknown =
        s->options->missing && read_field(record_field(row + 1, s->width - 1), DECIMAL_AUTO,
                                          &(double){0}) == FIELD_MISSING;
    return (*row->begin == '#' && row->count != s->width) ||
           (narrow && ((count_numbers(row + 1) == 0 && !ends_unknown) ||
                       (row->filled != s->width - 1 &&
                        !is_numeric(record_field(row, record_width(row) - 1)))));
}

/* Goes by the first value whose point or comma cannot be separating thousands. Failing that it is a
 * point, unless semicolons hint at a locale in which 1.500 is fifteen hundred. */
static decimal_mark find_decimal(const csv_sample *s) {
    for (int row = s->count > 1; row < s->count; row++)
        for (int64_t column = s->width > 1; column < s->rows[row].count; column++) {
            const char *field = record_field(s->rows + row, column), *mark = strpbrk(field, ".,");
            if (mark && read_field(field, DECIMAL_AUTO, &(double){0}) == FIELD_NUMBER)
                return *mark == ',' ? DECIMAL_COMMA : DECIMAL_POINT;
        }
    return s->delimiter == ';' ? DECIMAL_AUTO : DECIMAL_POINT;
}

/* Takes the rows below Excel's "sep=;" and any comments. */
static void take_table(csv_sample *s, bool documents, const char *text_field, parnmf_error *error) {
    const char *first = s->block.begin, *marks = documents ? "\t;|," : "\t;|, :";
    char delimiter = s->options->delimiter;
    if (strncmp(first, "sep=", 4) == 0 && first[4] != '\n') {
        delimiter = (char)(delimiter ? delimiter : first[4]);
        first = next_line(first);
    }
    while (!documents && first[0] == '#' && strspn(first, "# \r\n") > 1 && strchr(first, '\n'))
        first = next_line(first);
    take_rows(s, first, delimiter ? delimiter : find_delimiter(s, first, marks, text_field, error),
              error);
}

/* R writes no field above the names of the rows. This adds an empty one. */
static bool add_corner(record *header, parnmf_error *error) {
    if (!reserve(&header->starts, &header->capacity, header->count + 1, sizeof(int64_t), error))
        return false;
    memmove(header->starts + 1, header->starts, (size_t)header->count++ * sizeof(int64_t));
    header->starts[0] = (int64_t)strlen(header->text.bytes);
    return true;
}

bool sample_read(const char *path, const input_options *options, bool documents, csv_sample *s,
                 parnmf_error *error) {
    const char *text_field = documents && options->header != ANSWER_NO ? options->text_field : NULL;
    s->options = options;
    if (text_open(&s->file, path, error) && read_start(s, error))
        take_table(s, documents, text_field, error);
    if (failed(error) || s->count == 0)
        return fail(error, PARNMF_BAD_INPUT, "%s has no rows", path);
    int header = row_naming(s, text_field), titles = header < 0 ? 0 : header;
    while (header < 0 && !(documents && options->header == ANSWER_NO) && titles + 1 < s->count &&
           is_title(s, &s->rows[titles]))
        titles++;
    s->rows += titles;
    s->count -= titles;
    s->width = header < 0 ? s->width : record_width(s->rows);
    s->decimal = options->decimal ? options->decimal : find_decimal(s);
    bool short_header = options->header != ANSWER_NO && s->count > 1 &&
                        s->rows[0].count == s->rows[1].count - 1 &&
                        record_width(s->rows) == s->width - 1;
    return !short_header || add_corner(s->rows, error);
}

int64_t find_column(const csv_sample *s, const char *word, const char *option,
                    parnmf_error *error) {
    int64_t number = is_all_digits(word) ? strtoll(word, NULL, 10) : 0;
    int64_t column = number >= 1 && number <= s->width ? number - 1
                     : s->options->header == ANSWER_NO ? -1
                                                       : record_find(s->rows, word, 0);
    if (column >= 0 && column < s->width)
        return column;
    record_failure_at(&s->block, s->rows->begin, error,
                      "there is no field '%s'; `%s` takes one of: %s, or a number from 1 to %lld",
                      word, option, record_listed(s->rows).text, (long long)s->width);
    return -1;
}

/* Prose has spaces and commas too, so a row that is spaced like it must be mostly numbers. */
static bool ends_in_values(const csv_sample *s, const record *row) {
    bool spaced =
        s->delimiter == ' ' || memmem(row->begin, (size_t)(row->end - row->begin), ", ", 2);
    return record_width(row) == s->width && is_numeric(record_field(row, s->width - 1)) &&
           (!spaced || s->delimiter == '\t' || *row->begin == '"' ||
            2 * count_numbers(row) > s->width);
}

bool looks_delimited(const file_head *head) {
    if (head->is_folder || has_extension(head, " csv tsv tab gct ") || head->options->columns)
        return !head->is_folder;
    SCOPED_BY(sample_free) csv_sample s = {0};
    if (head->binary || !sample_read(head->path, head->options, false, &s, &(parnmf_error){0}))
        return false;
    int first = s.count > 1, fitting = 0;
    for (int row = first; row < s.count; row++)
        fitting += ends_in_values(&s, &s.rows[row]) ||
                   (head->options->missing && count_numbers(&s.rows[row]) > 0);
    return 10 * fitting > 7 * (s.count - first);
}

void sample_free(csv_sample *sample) {
    for (int i = 0; i < SAMPLE_ROWS; i++)
        record_free(&sample->with_titles[i]);
    text_close(&sample->file);
}
