#include "io/formats/csv/csv.h"

#include "base/integers.h"
#include "base/memory.h"
#include "io/text/numbers.h"

enum { SAMPLE_BYTES = 1 << 20, LEAST_SAMPLE_ROWS = 8 };

/* The sampled lines, before they are split. */
typedef struct {
    text_file file;
    int count;
    char *texts[SAMPLE_ROWS];
    int64_t numbers[SAMPLE_ROWS];
    char announced; /* by Excel's "sep=;" */
} raw_lines;

static void raw_lines_free(raw_lines *raw) {
    for (int i = 0; i < raw->count; i++)
        free(raw->texts[i]);
    text_close(&raw->file);
}

static bool is_blank_row(const char *line) {
    return line[strspn(line, " \t\r,;|")] == '\n';
}

static bool read_lines(const char *path, raw_lines *raw, parnmf_error *error) {
    if (!text_open(&raw->file, path, error))
        return false;
    text_block line;
    for (int64_t bytes = 0; raw->count < SAMPLE_ROWS &&
                            (bytes < SAMPLE_BYTES || raw->count < LEAST_SAMPLE_ROWS) &&
                            text_next_line(&raw->file, &line, error);) {
        int64_t length = line.end - line.begin;
        if (line.first_line == 1 && strncmp(line.begin, "sep=", 4) == 0 && length > 5) {
            raw->announced = line.begin[4];
        } else if (!is_blank_row(line.begin)) {
            if (!(raw->texts[raw->count] = allocate(length, 1, error)))
                return false;
            memcpy(raw->texts[raw->count], line.begin, (size_t)length);
            raw->numbers[raw->count++] = line.first_line;
            bytes += length;
        }
    }
    return !failed(error);
}

static bool split(const raw_lines *raw, int i, char delimiter, record *r, parnmf_error *error) {
    text_block line = {raw->texts[i], .file = &raw->file, .first_line = raw->numbers[i]};
    return record_split(r, delimiter, &line, line.begin, error) != NULL;
}

/* The first delimiter that cuts most of the later lines into fields of which one is a number.
 * Commas are tried late, since they may be decimal marks. */
static char find_delimiter(const raw_lines *raw) {
    SCOPED_BY(record_free) record r = {0};
    for (const char *delimiter = "\t;|, "; *delimiter; delimiter++) {
        int fitting = 0;
        for (int i = raw->count / 2; i < raw->count; i++)
            fitting += split(raw, i, *delimiter, &r, &(parnmf_error){0}) && r.count > 1 &&
                       count_numbers(&r) > 0;
        if (2 * fitting > raw->count - raw->count / 2)
            return *delimiter;
    }
    return ',';
}

/* The commonest count of fields, the later one in a tie, less those that are empty throughout. */
static int64_t find_width(const csv_sample *sample) {
    int64_t most = 0, width = 0;
    for (int i = 0, best = 0; i < sample->count; i++) {
        int alike = 0;
        for (int j = 0; j < sample->count; j++)
            alike += sample->rows[j].count == sample->rows[i].count;
        if (alike >= best) {
            best = alike;
            most = sample->rows[i].count;
        }
    }
    for (int i = 0; i < sample->count; i++)
        if (sample->rows[i].count == most)
            width = max64(width, record_width(&sample->rows[i]));
    return width;
}

/* Whether a line above the table is a title or a comment. R writes a header with one field too few,
 * so a line that short is a title only if a row of names follows it (`before_names`). */
static bool is_title(const record *r, const char *line, int64_t width, bool before_names) {
    if (line[0] == '#' && (r->count != width || is_blank(line[1])))
        return true;
    if (r->delimiter == ' ')
        return r->count != width && (before_names || r->count != width - 1) &&
               count_numbers(r) < r->count && !is_numeric(record_field(r, r->count - 1));
    return count_numbers(r) == 0 && *record_field(r, 0) && r->filled <= 2 &&
           (r->filled < width - 1 || (r->filled < width && before_names));
}

static void drop_titles(const raw_lines *raw, csv_sample *sample) {
    int titles = 0;
    while (titles + 1 < sample->count &&
           is_title(&sample->rows[titles], raw->texts[titles], sample->width,
                    count_numbers(&sample->rows[titles + 1]) == 0))
        record_free(&sample->rows[titles++]);
    sample->count -= titles;
    for (int i = 0; titles > 0 && i < sample->count; i++) {
        sample->rows[i] = sample->rows[i + titles];
        sample->rows[i + titles] = (record){0};
        sample->lines[i] = sample->lines[i + titles];
    }
}

/* Goes by the first value whose point or comma cannot be separating thousands. Failing that it is a
 * point, unless semicolons hint at a locale in which 1.500 is fifteen hundred. */
static decimal_mark find_decimal(const csv_sample *sample) {
    for (int i = sample->count > 1; i < sample->count; i++)
        for (int64_t f = sample->width > 1; f < sample->rows[i].count; f++) {
            const char *field = record_field(&sample->rows[i], f), *mark = strpbrk(field, ".,");
            double value = 0;
            if (mark && read_field(field, DECIMAL_AUTO, &value) == FIELD_NUMBER)
                return *mark == ',' ? DECIMAL_COMMA : DECIMAL_POINT;
        }
    return sample->delimiter == ';' ? DECIMAL_AUTO : DECIMAL_POINT;
}

bool sample_read(const char *path, const input_options *options, csv_sample *sample,
                 parnmf_error *error) {
    SCOPED_BY(raw_lines_free) raw_lines raw = {0};
    if (!read_lines(path, &raw, error))
        return false;
    sample->path = path;
    sample->delimiter = (char)(options->delimiter ? options->delimiter
                               : raw.announced    ? raw.announced
                                                  : find_delimiter(&raw));
    for (int i = 0; i < raw.count; sample->count = ++i) {
        sample->lines[i] = raw.numbers[i];
        if (!split(&raw, i, sample->delimiter, &sample->rows[i], error))
            return false;
    }
    if (raw.count == 0 || (sample->width = find_width(sample)) == 0)
        return fail(error, PARNMF_BAD_INPUT, "%s has no rows", path);
    drop_titles(&raw, sample);
    sample->decimal = options->decimal ? options->decimal : find_decimal(sample);
    return true;
}

void sample_free(csv_sample *sample) {
    for (int i = 0; i < SAMPLE_ROWS; i++)
        record_free(&sample->rows[i]);
}
