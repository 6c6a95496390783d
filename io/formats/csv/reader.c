/* CSV and TSV: a dense table, or triplets of row, column and value. */
#include "io/formats/csv/csv.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/fragment_builder.h"
#include "io/text/numbers.h"
#include "io/text/utf8.h"

#include <math.h>

/* A thread's place in the file. */
typedef struct {
    record row;
    const text_block *block;
    fragment_builder *builder;
    text_buffer name;
    double excess, sum; /* of the rows named like "Total" over the others; of all */
} csv_thread;

typedef struct {
    shard *shard;
    csv_sample sample;
    csv_layout layout;
    fragment_builder *builders;
    csv_thread *threads;
} csv_scan;

static bool refuse_field(const csv_thread *t, int64_t field, const char *fault,
                         parnmf_error *error) {
    return fail_at(t->block, t->row.begin, error, "field %lld is '%.60s': %s", (long long)field + 1,
                   record_field(&t->row, field), fault);
}

static const char *fault_of(const input_options *options, const char *text, field_kind kind,
                            double value) {
    if (options->expected && (kind == FIELD_MISSING || isnan(value) || !is_numeric(text)))
        return options->expected;
    if (kind == FIELD_MISSING)
        return "a value is missing; write 0 if that is what it means, or add `missing=nan`";
    if (kind != FIELD_NUMBER && is_numeric(text))
        return "if that is a decimal mark, say so with `decimal=comma` or `decimal=point`; if it "
               "separates thousands, save the file without";
    return kind == FIELD_NUMBER ? value_fault(value) : "not a number; `columns` can skip a column";
}

/* Gives an entry its value from a field, or 1 if there is none, and adds it. */
static inline bool add_entry(const csv_scan *scan, const csv_thread *t, int64_t field,
                             triplet *entry, parnmf_error *error) {
    const char *text = field < 0 ? "1" : record_field(&t->row, field);
    entry->value = text[0] - '0'; /* most cells of a table of counts */
    if (!is_digit(text[0]) || text[1]) {
        field_kind kind = read_field(text, scan->sample.decimal, &entry->value);
        entry->value = kind == FIELD_MISSING ? (double)NAN : entry->value;
        if (kind == FIELD_TEXT || kind == FIELD_AMBIGUOUS ||
            !value_passes(scan->shard, entry->value))
            return refuse_field(t, field, fault_of(scan->sample.options, text, kind, entry->value),
                                error);
    }
    return !value_is_kept(scan->shard, entry->value) || builder_add(t->builder, *entry, error);
}

/* Several columns of names are joined by underscores. */
static bool extend_name(text_buffer *name, const char *part, parnmf_error *error) {
    if (!reserve(&name->bytes, &name->capacity, name->length + (int64_t)strlen(part) + 1, 1, error))
        return false;
    if (name->length > 0)
        name->bytes[name->length - 1] = '_';
    name->length = stpcpy(name->bytes + name->length, part) + 1 - name->bytes;
    return true;
}

static bool name_row(const csv_scan *scan, csv_thread *t, double sum, parnmf_error *error) {
    const detail_options *wanted = &scan->shard->options->details;
    const char *groups[MOST_FIELDS], *name = t->name.length > 0 ? t->name.bytes : NULL;
    size_t length = name ? (size_t)t->name.length - 1 : 0;
    for (int f = 0; f < wanted->field_count; f++)
        groups[f] = record_field(&t->row, scan->layout.groups[f]);
    t->excess += name && strchr("aAgGsStT", *name) && heading_is(TOTAL, name) ? sum : -sum;
    t->sum += sum;
    t->name.length = 0;
    return (!name || check_name(t->block, t->row.begin, name, length, error)) &&
           details_name(&t->builder->names, wanted, groups, name, length, error);
}

static bool parse_table_row(const csv_scan *scan, csv_thread *t, int64_t row, parnmf_error *error) {
    double sum = 0;
    triplet entry = {row};
    for (int64_t field = 0; field < scan->sample.width; field++) {
        column_role role = scan->layout.roles[field];
        if (role == NAME && !extend_name(&t->name, record_field(&t->row, field), error))
            return false;
        if (role == BLANK && *record_field(&t->row, field))
            return refuse_field(t, field, "the first rows have it empty", error);
        if (role != VALUE)
            continue;
        if (!add_entry(scan, t, field, &entry, error))
            return false;
        sum += entry.value > 0 ? entry.value : 0;
        entry.column++;
    }
    return name_row(scan, t, sum, error);
}

/* A node of a graph gets both a row and a column. */
static inline bool read_key(const csv_scan *scan, const csv_thread *t, column_role axis,
                            int64_t *index, parnmf_error *error) {
    const int64_t field = scan->layout.parts[axis], thread = t->block->thread;
    const char *key = record_field(&t->row, field), *line = t->row.begin;
    if (!*key)
        return refuse_field(t, field, "the name of a row or a column is missing", error);
    if (!scan->layout.keyed[axis] && !read_index(key, index))
        return refuse_field(t, field, "others are indices; for names, add `index_base=names`",
                            error);
    if (!scan->layout.keyed[axis])
        return builder_see_index(t->builder, axis ? PARNMF_H : PARNMF_W, *index, t->block, line,
                                 error);
    name_table *tables[] = {scan->shard->row_keys + thread, scan->shard->column_keys + thread};
    int64_t known = tables[axis]->names.count;
    *index = name_table_add(tables[axis], key, strlen(key), error);
    if (*index == known && check_name(t->block, line, key, strlen(key), error) &&
        scan->layout.square)
        name_table_add(tables[!axis], key, strlen(key), error);
    return !failed(error);
}

static bool parse_triplet(const csv_scan *scan, const csv_thread *t, parnmf_error *error) {
    triplet entry;
    return read_key(scan, t, ROW, &entry.row, error) &&
           read_key(scan, t, COLUMN, &entry.column, error) &&
           add_entry(scan, t, scan->layout.parts[VALUE], &entry, error);
}

/* Where no name tells the rows apart, to pass over one of unknown cells would shift all others. */
static bool is_data(const csv_scan *scan, const record *row) {
    return row->filled > 0 || (scan->layout.keeps_empty_rows && row->count >= scan->sample.width);
}

static bool parse_block(const text_block *block, void *context, parnmf_error *error) {
    const csv_scan *scan = context;
    const csv_sample *sample = &scan->sample;
    csv_thread *t = &scan->threads[block->thread];
    t->block = block;
    t->builder = &scan->builders[block->thread];
    const char *nul = memchr(block->begin, '\0', (size_t)(block->end - block->begin));
    if (nul)
        return refuse_byte(block, nul, '\0', error);
    bool table = scan->layout.kind == TABLE;
    int64_t rows = 0;
    for (const char *at = block->begin; at < block->end; at = t->row.end)
        if (!record_split(&t->row, sample->delimiter, sample->width, at, next_line(at), error) ||
            (is_data(scan, &t->row) &&
             !(record_check(&t->row, sample->delimiter, sample->width, block, error) &&
               (table ? parse_table_row(scan, t, rows++, error) : parse_triplet(scan, t, error)))))
            return false;
    return !table || builder_end_block(t->builder, block->order, rows, error);
}

/* Leaves the file at its first row of data. */
static bool read_header(csv_scan *scan, parnmf_error *error) {
    csv_sample *s = &scan->sample;
    const record *first = s->rows;
    bool header = scan->layout.header, table = scan->layout.kind == TABLE;
    if (header && table && record_check(first, s->delimiter, s->width, &s->block, error))
        check_name(&s->block, first->begin, first->begin, (size_t)(first->end - first->begin),
                   error);
    for (int64_t c = 0; table && c < s->width && !failed(error); c++) {
        scan->shard->cols += scan->layout.roles[c] == VALUE;
        if (header && scan->layout.roles[c] == VALUE)
            names_append(&scan->shard->column_names, heading(s, c), strlen(heading(s, c)), error);
    }
    return !failed(error) &&
           text_refill(&s->file, header ? first->end : first->begin, &s->block, error);
}

/* "total" may be a term like any other. It is a total if it also holds half of the table's sum. */
static bool check_no_totals(const csv_scan *scan, parnmf_error *error) {
    const shard *s = scan->shard;
    double sums[2] = {0};
    for (const csv_thread *t = scan->threads; t < scan->threads + s->threads; t++) {
        sums[0] += t->excess;
        sums[1] += t->sum;
    }
    all_reduce(s->comm, sums, 2, MPI_DOUBLE, MPI_SUM);
    return !(fabs(sums[0]) < 1e-4 * sums[1]) ||
           fail(error, PARNMF_BAD_INPUT,
                "%s has a row of totals, named so and equal to the sum of the others; remove it",
                s->path);
}

static void finish_triplets(const csv_scan *scan) {
    shard *s = scan->shard;
    builders_find_shape(scan->builders);
    s->open_rows = !(s->keyed_rows = scan->layout.keyed[ROW]);
    s->open_columns = !(s->keyed_columns = scan->layout.keyed[COLUMN]);
    s->ratings = scan->layout.ratings;
    if (scan->layout.square)
        s->rows = s->cols = max64(s->rows, s->cols);
}

static void describe(const csv_scan *scan) {
    const csv_sample *s = &scan->sample;
    const int64_t *parts = scan->layout.parts;
    const long long row = parts[ROW] + 1, column = parts[COLUMN] + 1, value = parts[VALUE] + 1;
    json_t *kind = scan->layout.kind == TABLE ? json_string("table")
                   : value > 0
                       ? json_sprintf("triplets: row, column and value in fields %lld, %lld, %lld",
                                      row, column, value)
                       : json_sprintf("pairs: row and column in fields %lld, %lld", row, column);
    const char *mark = s->delimiter == '\t'           ? "tab"
                       : s->delimiter == ' '          ? "space"
                       : s->delimiter == NO_DELIMITER ? "none"
                                                      : (char[]){s->delimiter, '\0'};
    int64_t line = 1 + count_lines_in(&(text_block){s->block.begin, (char *)s->rows->begin});
    json_object_update_new(scan->shard->details,
                           json_pack("{s:o, s:s, s:b, s:I}", "layout", kind, "delimiter", mark,
                                     "header", scan->layout.header, "first_line",
                                     (json_int_t)line));
}

static void scan_free(csv_scan *scan) {
    for (int t = 0; scan->threads && t < scan->shard->threads; t++) {
        record_free(&scan->threads[t].row);
        free(scan->threads[t].name.bytes);
    }
    free(scan->threads);
    free(scan->layout.roles);
    builders_free(&scan->builders);
    sample_free(&scan->sample);
}

static bool read_csv(shard *s, parnmf_error *error) {
    const char *from = s->options->format ? s->options->format : "";
    SCOPED_BY(scan_free) csv_scan scan = {s};
    scan.layout.kind = !strcmp(from, "table")      ? TABLE
                       : !strcmp(from, "triplets") ? TRIPLETS
                                                   : EITHER_LAYOUT;
    if (sample_read(s->path, s->options, false, &scan.sample, error) &&
        layout_find(&scan.sample, &scan.layout, error)) {
        describe(&scan);
        read_header(&scan, error);
        scan.builders = builders_create(s, scan.layout.kind == TABLE, error);
        scan.threads = allocate_zeroed(s->threads, sizeof(csv_thread), error);
    }
    if (!text_scan(&scan.sample.file, s->comm, s->threads, parse_block, &scan, error))
        return false;
    if (scan.layout.kind == TABLE)
        check_no_totals(&scan, error);
    else
        finish_triplets(&scan);
    return builders_finish(scan.builders, error);
}

const matrix_format csv_format = {.name = "csv",
                                  .title = "CSV or TSV",
                                  .samples = "rows",
                                  .recognizes = looks_delimited,
                                  .read = read_csv};
const matrix_format triplets_format = {
    .name = "triplets", .title = "CSV or TSV", .samples = "rows", .read = read_csv};
const matrix_format table_format = {
    .name = "table", .title = "CSV or TSV", .samples = "rows", .read = read_csv};
