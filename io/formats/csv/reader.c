/* CSV and TSV: a dense table, or triplets of row, column and value. */
#include "io/formats/csv/csv.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/fragment_builder.h"
#include "io/text/numbers.h"
#include "io/text/utf8.h"

#include <math.h>

enum { QUOTED_BYTES = 60 };

/* Sums of a table: over the rows named like "Total", over the column named so, and over all. */
enum { TOTAL_ROWS, TOTAL_COLUMN, WHOLE_TABLE, SUMS };

typedef struct {
    record fields;
    double sums[SUMS];
} csv_thread;

typedef struct {
    shard *shard;
    csv_sample sample;
    csv_layout layout;
    fragment_builder *builders;
    csv_thread *threads;
    int64_t total_field; /* 0 if no column but the first is named like a total */
} csv_scan;

/* A line that is being parsed. */
typedef struct {
    const csv_scan *scan;
    const text_block *block;
    const char *line;
    const record *fields;
} csv_row;

static bool refuse_value(const csv_row *row, int64_t field, field_kind kind, double value,
                         parnmf_error *error) {
    const char *text = record_field(row->fields, field), *fault = value_fault(value);
    if (kind == FIELD_MISSING)
        fault = "a value is missing; write 0 if that is what it means";
    else if (kind != FIELD_NUMBER && is_numeric(text))
        fault = "if that is a decimal mark, say so with `decimal=comma` or `decimal=point`; if it "
                "separates thousands, save the file without";
    else if (kind != FIELD_NUMBER)
        fault = field == row->scan->layout.margin
                    ? "not a number; if this column holds names, add `name_column=yes`"
                    : "not a number";
    return fail_at(row->block, row->line, error, "field %lld is '%.*s': %s", (long long)field + 1,
                   QUOTED_BYTES, text, fault);
}

static inline bool read_value(const csv_row *row, int64_t field, double *value,
                              parnmf_error *error) {
    const char *text = record_field(row->fields, field);
    if (is_digit(text[0]) && !text[1]) { /* most cells of a table of counts */
        *value = text[0] - '0';
        return true;
    }
    field_kind kind = read_field(text, row->scan->sample.decimal, value);
    return (kind == FIELD_NUMBER && value_passes(row->scan->shard, *value)) ||
           refuse_value(row, field, kind, *value, error);
}

static bool append_name(const csv_row *row, int64_t field, name_list *names, parnmf_error *error) {
    const char *name = record_field(row->fields, field);
    return check_name(row->block, row->line, name, strlen(name), error) &&
           names_append(names, name, strlen(name), error);
}

static int64_t first_value_field(const csv_layout *layout) {
    return layout->margin + layout->name_column;
}

/* The columns to pass over must stay as empty as in the sample, or a value would be dropped. */
static bool check_margin(const csv_row *row, parnmf_error *error) {
    const record *sampled = &row->scan->sample.rows[row->scan->sample.count - 1];
    for (int64_t field = 0; field < row->scan->layout.margin; field++)
        if (*record_field(row->fields, field) && !*record_field(sampled, field))
            return fail_at(row->block, row->line, error,
                           "field %lld is filled, where the first rows have it empty",
                           (long long)field + 1);
    return true;
}

static bool parse_table_row(const csv_row *row, int64_t number, parnmf_error *error) {
    fragment_builder *builder = &row->scan->builders[row->block->thread];
    const csv_layout *layout = &row->scan->layout;
    int64_t first = first_value_field(layout);
    if (layout->name_column && !append_name(row, layout->margin, &builder->names, error))
        return false;
    if (layout->margin > 0 && !check_margin(row, error))
        return false;
    double *sums = row->scan->threads[row->block->thread].sums, sum = 0;
    for (int64_t field = first; field < row->scan->sample.width; field++) {
        triplet entry = {number, field - first};
        if (!read_value(row, field, &entry.value, error) ||
            (entry.value != 0 && !builder_add(builder, entry, error)))
            return false;
        sum += entry.value;
        if (field > 0 && field == row->scan->total_field)
            sums[TOTAL_COLUMN] += entry.value;
    }
    sums[TOTAL_ROWS] += names_a_total(record_field(row->fields, layout->margin)) ? sum : 0;
    sums[WHOLE_TABLE] += sum;
    return true;
}

static bool read_key(const csv_row *row, int axis, const char *key, int64_t *index,
                     parnmf_error *error) {
    const shard *s = row->scan->shard;
    name_table *keys = &(axis == ROW_FIELD ? s->row_keys : s->column_keys)[row->block->thread];
    int64_t known = keys->names.count;
    if (!*key)
        return fail_at(row->block, row->line, error, "the %s is missing",
                       axis == ROW_FIELD ? "row" : "column");
    *index = name_table_add(keys, key, strlen(key), error);
    return *index >= 0 &&
           (*index < known || check_name(row->block, row->line, key, strlen(key), error));
}

static bool read_coordinate(const csv_row *row, int axis, int64_t *index, parnmf_error *error) {
    const csv_scan *scan = row->scan;
    const char *text = record_field(row->fields, scan->layout.fields[axis]);
    if (scan->layout.keyed[axis])
        return read_key(row, axis, text, index, error);
    if (!read_index(text, index))
        return fail_at(row->block, row->line, error,
                       "'%.*s' is not an index, as others are; if all are names, add "
                       "`index_base=names`",
                       QUOTED_BYTES, text);
    return builder_see_index(&scan->builders[row->block->thread],
                             axis == ROW_FIELD ? PARNMF_W : PARNMF_H, *index, row->block, row->line,
                             error);
}

static bool parse_triplet(const csv_row *row, parnmf_error *error) {
    triplet entry;
    return read_coordinate(row, ROW_FIELD, &entry.row, error) &&
           read_coordinate(row, COLUMN_FIELD, &entry.column, error) &&
           read_value(row, row->scan->layout.fields[VALUE_FIELD], &entry.value, error) &&
           (entry.value == 0 ||
            builder_add(&row->scan->builders[row->block->thread], entry, error));
}

static bool check_width(const csv_row *row, int64_t width, parnmf_error *error) {
    int64_t count = row->fields->count;
    return count == width || (count > width && record_width(row->fields) <= width) ||
           fail_at(row->block, row->line, error, "%lld field%s, where other rows have %lld",
                   (long long)count, count == 1 ? "" : "s", (long long)width);
}

static bool parse_block(const text_block *block, void *context, parnmf_error *error) {
    const csv_scan *scan = context;
    record *fields = &scan->threads[block->thread].fields;
    bool table = scan->layout.kind == TABLE;
    int64_t rows = 0;
    for (const char *at = block->begin; at < block->end;) {
        csv_row row = {scan, block, at, fields};
        if (!(at = record_split(fields, scan->sample.delimiter, block, at, error)))
            return false;
        if (fields->filled > 0 &&
            !(check_width(&row, scan->sample.width, error) &&
              (table ? parse_table_row(&row, rows++, error) : parse_triplet(&row, error))))
            return false;
    }
    return !table || builder_end_block(&scan->builders[block->thread], block->order, rows, error);
}

/* Leaves the file at its first row of data. */
static bool read_header(csv_scan *scan, text_file *file, parnmf_error *error) {
    const csv_layout *layout = &scan->layout;
    text_block line = {0};
    while (file->lines < scan->sample.lines[0] - !layout->header)
        if (!text_next_line(file, &line, error))
            return fail(error, PARNMF_IO_ERROR, "%s shrank while it was read", file->stream.path);
    if (!layout->header || layout->kind != TABLE)
        return true;
    csv_row row = {scan, &line, line.begin, &scan->sample.rows[0]};
    int64_t width = scan->sample.width - layout->short_header;
    if (!check_width(&row, width, error))
        return false;
    for (int64_t field = first_value_field(layout) - layout->short_header; field < width; field++) {
        if (!append_name(&row, field, &scan->shard->column_names, error))
            return false;
        if (names_a_total(record_field(row.fields, field)))
            scan->total_field = field + layout->short_header;
    }
    return true;
}

/* "total" may be a term like any other. It is a total if it also holds half of the table's sum. */
static bool finish_table(const csv_scan *scan, parnmf_error *error) {
    shard *s = scan->shard;
    double sums[SUMS] = {0};
    for (int t = 0; t < s->threads; t++)
        for (int i = 0; i < SUMS; i++)
            sums[i] += scan->threads[t].sums[i];
    all_reduce(s->comm, sums, SUMS, MPI_DOUBLE, MPI_SUM);
    s->cols = scan->sample.width - first_value_field(&scan->layout);
    for (int i = TOTAL_ROWS; i <= TOTAL_COLUMN; i++)
        if (fabs(2 * sums[i] - sums[WHOLE_TABLE]) < 1e-4 * sums[WHOLE_TABLE])
            return fail(error, PARNMF_BAD_INPUT,
                        "%s has a %s of totals, named so and equal to the sum of the others; "
                        "remove it",
                        s->path, i == TOTAL_ROWS ? "row" : "column");
    return true;
}

static void finish_triplets(const csv_scan *scan) {
    shard *s = scan->shard;
    builders_find_shape(scan->builders);
    s->open_rows = !(s->keyed_rows = scan->layout.keyed[ROW_FIELD]);
    s->open_columns = !(s->keyed_columns = scan->layout.keyed[COLUMN_FIELD]);
}

static void describe(const csv_scan *scan) {
    const csv_layout *layout = &scan->layout;
    char mark[] = {scan->sample.delimiter, '\0'};
    const long long fields[] = {layout->fields[0] + 1, layout->fields[1] + 1,
                                layout->fields[2] + 1};
    json_t *kind = layout->kind == TABLE
                       ? json_string("table")
                       : json_sprintf("triplets: row, column and value in fields %lld, %lld, %lld",
                                      fields[0], fields[1], fields[2]);
    json_object_update_new(scan->shard->details,
                           json_pack("{s:o, s:s, s:b, s:I}", "layout", kind, "delimiter",
                                     *mark == '\t'  ? "tab"
                                     : *mark == ' ' ? "space"
                                                    : mark,
                                     "header", layout->header, "first_line",
                                     (json_int_t)scan->sample.lines[0]));
}

static void scan_free(csv_scan *scan) {
    for (int t = 0; scan->threads && t < scan->shard->threads; t++)
        record_free(&scan->threads[t].fields);
    free(scan->threads);
    builders_free(&scan->builders);
    sample_free(&scan->sample);
}

static bool read_as(shard *s, layout_kind kind, parnmf_error *error) {
    SCOPED_BY(scan_free) csv_scan scan = {s, .layout.kind = kind};
    SCOPED_BY(text_close) text_file file = {0};
    if (sample_read(s->path, s->options, &scan.sample, error) &&
        layout_find(&scan.sample, s->options, &scan.layout, error) &&
        text_open(&file, s->path, error) && read_header(&scan, &file, error)) {
        scan.builders = builders_create(s, scan.layout.kind == TABLE, error);
        scan.threads = allocate_zeroed(s->threads, sizeof(csv_thread), error);
    }
    if (!text_scan(&file, s->comm, s->threads, parse_block, &scan, error))
        return false;
    if (scan.layout.kind == TABLE)
        finish_table(&scan, error);
    else
        finish_triplets(&scan);
    describe(&scan);
    return builders_finish(scan.builders, error);
}

static bool read_either(shard *s, parnmf_error *error) {
    return read_as(s, EITHER_LAYOUT, error);
}

static bool read_triplets(shard *s, parnmf_error *error) {
    return read_as(s, TRIPLETS, error);
}

static bool read_table(shard *s, parnmf_error *error) {
    return read_as(s, TABLE, error);
}

const matrix_format csv_format = {.name = "csv",
                                  .title = "CSV or TSV",
                                  .samples = "rows",
                                  .recognizes = looks_delimited,
                                  .read = read_either};
const matrix_format triplets_format = {
    .name = "triplets", .title = "CSV or TSV", .samples = "rows", .read = read_triplets};
const matrix_format table_format = {
    .name = "table", .title = "CSV or TSV", .samples = "rows", .read = read_table};
