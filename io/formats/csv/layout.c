#include "io/formats/csv/csv.h"

#include "base/memory.h"
#include "io/text/numbers.h"

#include <math.h>

enum { TELLING_RUN = 4 }; /* fewer numbers than this are in order too often by chance */

static const char *cell(const csv_sample *sample, int row, int64_t field) {
    return record_field(&sample->rows[row], field);
}

static bool is_text(const char *field) {
    double value = 0;
    return read_field(field, DECIMAL_AUTO, &value) == FIELD_TEXT;
}

static bool is_no_index(const char *field) {
    int64_t index = 0;
    return !read_index(field, &index);
}

/* Whether it is a negative number or a fraction, and so cannot be an index. */
static bool is_no_count(const char *field) {
    double value = 0;
    return read_field(field, DECIMAL_AUTO, &value) == FIELD_NUMBER && is_no_index(field) &&
           (value < 0 || strpbrk(field, ".,"));
}

/* How many rows from `first` on have a field that passes a test. */
static int count_in_column(const csv_sample *sample, int first, int64_t field,
                           bool (*test)(const char *)) {
    int count = 0;
    for (int row = first; row < sample->count; row++)
        count += test(cell(sample, row, field));
    return count;
}

/* Whether most of a column is text. One mistyped number must not turn values into names. */
static bool holds_text(const csv_sample *sample, int64_t field) {
    int first = sample->count > 1;
    return count_in_column(sample, first, field, is_text) >
           count_in_column(sample, first, field, is_numeric);
}

static bool ask(const csv_sample *sample, const char *question, const char *options,
                parnmf_error *error) {
    return fail(error, PARNMF_BAD_INPUT, "%s, line %lld: cannot tell whether %s; say so with %s",
                sample->path, (long long)sample->lines[0], question, options);
}

static bool ask_header(const csv_sample *sample, parnmf_error *error) {
    return ask(sample, "this row holds names or values", "`header=yes` or `header=no`", error);
}

/* pandas writes its index as a first column with no name, and R as one with no header field. */
static bool has_unnamed_column(const csv_sample *sample) {
    return sample->count > 1 && sample->width > 1 && !*cell(sample, 0, 0);
}

static bool has_short_header(const csv_sample *sample) {
    const record *first = &sample->rows[0];
    return sample->count > 1 && first->count == sample->rows[1].count - 1 &&
           record_width(first) == sample->width - 1;
}

/* The name above a field of the rows, if the first row is a header. */
static const char *heading(const csv_sample *sample, int64_t field) {
    return cell(sample, 0, field - has_short_header(sample));
}

/* 1 if the triplets follow an index of pandas or R, and otherwise 0. If two of three columns have
 * no heading, they are the row and column of a stacked data frame, and no index. */
static int64_t first_triplet_field(const csv_sample *sample) {
    bool stacked = sample->width == TRIPLET_FIELDS && !*cell(sample, 0, 1);
    return has_short_header(sample) || (has_unnamed_column(sample) && !stacked);
}

/* Whether the header names a row, a column and a value in the three fields from `first` on. */
static bool find_roles(const csv_sample *sample, int64_t first, int64_t fields[TRIPLET_FIELDS]) {
    int64_t found[TRIPLET_FIELDS] = {-1, -1, -1};
    for (int64_t field = first; field < first + TRIPLET_FIELDS; field++) {
        int role = role_of(heading(sample, field));
        if (role == NO_ROLE || found[role] >= 0)
            return false;
        found[role] = field;
    }
    memcpy(fields, found, sizeof found);
    return true;
}

/* Whether the first row reads 0, 1, 2 ..., which is what pandas calls nameless columns. */
static bool first_row_counts_up(const csv_sample *sample) {
    int64_t number = 0;
    bool counts = sample->count > 1 && sample->width > 1;
    for (int64_t field = 0; counts && field < sample->width; field++)
        counts = read_index(cell(sample, 0, field), &number) && number == field;
    return counts;
}

/* Whether the cells from one on, down or across, are numbers at nearly even steps, as years, times
 * and wavelengths are. */
static bool is_scale(const csv_sample *sample, int row, int64_t field, bool down) {
    int64_t count = down ? sample->count - row : sample->width - field;
    double value = 0, before = 0, step = 0;
    for (int64_t i = 0; i < count; i++, step = value - before, before = value) {
        const char *text = down ? cell(sample, row + (int)i, field) : cell(sample, row, field + i);
        if (read_field(text, sample->decimal, &value) != FIELD_NUMBER ||
            (i >= 2 && !(fabs(value - before - step) < 0.1 * fabs(step))))
            return false;
    }
    return count >= TELLING_RUN;
}

static bool column_ascends(const csv_sample *sample, int first, int64_t field) {
    int64_t before = -1, number = 0;
    for (int row = first; row < sample->count; before = number, row++)
        if (!read_index(cell(sample, row, field), &number) || number <= before)
            return false;
    return sample->count - first >= TELLING_RUN;
}

/* Table or triplets? Three fields are triplets if the header or a column of names shows it, and a
 * table if the first two cannot be indices. Any other number of fields is a table. */
static bool find_kind(const csv_sample *sample, csv_layout *layout, parnmf_error *error) {
    int64_t first = first_triplet_field(sample), unused[TRIPLET_FIELDS];
    bool three = sample->width - first == TRIPLET_FIELDS, named = find_roles(sample, first, unused);
    int data = sample->count > 1;
    if (three && (named || holds_text(sample, first + 1) || (first && holds_text(sample, first))))
        layout->kind = TRIPLETS;
    else if (named && !has_short_header(sample))
        return ask(sample, "this is a table or triplets with more fields",
                   "`from=table` or `triplet=ROW,COLUMN,VALUE`", error);
    else if (!three || has_short_header(sample) || (first && holds_text(sample, 0)) ||
             count_in_column(sample, data, first, is_no_count) > 0 ||
             count_in_column(sample, data, first + 1, is_no_count) > 0)
        layout->kind = TABLE;
    else
        return ask(sample, "three columns are a table or triplets of row, column and value",
                   "`from=table` or `from=triplets`", error);
    return true;
}

static bool is_filled(const char *field) {
    return *field;
}

/* Counts the leading columns to pass over: a sheet's empty ones, and the indices that pandas adds
 * each time that it saves a file. */
static int64_t find_margin(const csv_sample *sample) {
    int64_t margin = 0;
    while (margin + 1 < sample->width &&
           (count_in_column(sample, 0, margin, is_filled) == 0 ||
            names_an_old_index(cell(sample, 0, margin + 1))) &&
           (!*cell(sample, 0, margin) || names_an_old_index(cell(sample, 0, margin))))
        margin++;
    return has_short_header(sample) ? 0 : margin;
}

static bool has_empty_corner(const csv_sample *sample, int64_t margin) {
    return sample->count > 1 && sample->width > 1 &&
           (!*cell(sample, 0, margin) ||
            (margin > 0 && names_an_old_index(cell(sample, 0, margin))));
}

/* The first row is a header if its first field is empty, or that and another are text, or most are.
 * It is data if it has only numbers that form no scale. Otherwise the user must say. */
static bool find_table_header(const csv_sample *sample, csv_layout *layout, parnmf_error *error) {
    int64_t margin = layout->margin, texts = 0, width = record_width(&sample->rows[0]) - margin;
    for (int64_t field = margin; field < margin + width; field++)
        texts += is_text(cell(sample, 0, field));
    layout->header = has_empty_corner(sample, margin) || texts == width || 2 * texts > width + 1 ||
                     (texts > 1 && is_text(cell(sample, 0, margin)));
    bool suspect = texts > 0 || first_row_counts_up(sample) ||
                   (sample->count > 1 && is_scale(sample, 0, margin, false) &&
                    !is_scale(sample, 1, margin, false));
    return layout->header || !suspect || ask_header(sample, error);
}

/* The first column names the rows if it holds text or has no heading. Numbers that look like
 * identifiers or a scale are left for the user to decide. */
static bool find_name_column(const csv_sample *sample, csv_layout *layout, parnmf_error *error) {
    int64_t field = layout->margin;
    layout->name_column = holds_text(sample, field) || layout->short_header ||
                          (layout->header && has_empty_corner(sample, field));
    bool suspect = (layout->header && (names_an_identifier(cell(sample, 0, field)) ||
                                       is_scale(sample, 1, field, true))) ||
                   column_ascends(sample, layout->header, field);
    return layout->name_column || !suspect || sample->width == field + 1 ||
           ask(sample, "the first column names the rows or holds values",
               "`name_column=yes` or `name_column=no`", error);
}

static bool find_table(const csv_sample *sample, const input_options *options, csv_layout *layout,
                       parnmf_error *error) {
    layout->margin = find_margin(sample);
    layout->header = options->header == ANSWER_YES;
    layout->name_column = options->name_column == ANSWER_YES;
    if (!options->header && !find_table_header(sample, layout, error))
        return false;
    layout->short_header =
        layout->header && has_short_header(sample) && options->name_column != ANSWER_NO;
    return options->name_column || find_name_column(sample, layout, error);
}

/* A name in the header, or else a position from 1; -1 if it is neither. */
static int64_t find_field(const csv_sample *sample, const char *word, size_t length) {
    bool digits = strspn(word, "0123456789") >= length;
    for (int64_t field = 0; !digits && field < sample->width; field++)
        if (strlen(heading(sample, field)) == length &&
            !strncmp(heading(sample, field), word, length))
            return field;
    int64_t position = digits ? strtoll(word, NULL, 10) : 0;
    return position <= sample->width ? position - 1 : -1;
}

static bool parse_fields(const csv_sample *sample, const char *option, csv_layout *layout,
                         parnmf_error *error) {
    const char *word = option;
    for (int role = 0; role < TRIPLET_FIELDS; role++) {
        size_t length = strcspn(word, ",");
        if ((word[length] == ',') != (role < VALUE_FIELD))
            return fail(error, PARNMF_BAD_ARGUMENT, "`triplet` takes ROW,COLUMN,VALUE, not '%s'",
                        option);
        if ((layout->fields[role] = find_field(sample, word, length)) < 0)
            return fail(error, PARNMF_BAD_INPUT, "%s, line %lld: `triplet` finds no field '%.*s'",
                        sample->path, (long long)sample->lines[0], (int)length, word);
        word += length + 1;
    }
    return true;
}

static bool find_fields(const csv_sample *sample, const input_options *options, csv_layout *layout,
                        parnmf_error *error) {
    if (options->triplet)
        return parse_fields(sample, options->triplet, layout, error);
    int64_t first = first_triplet_field(sample);
    if (sample->width - first != TRIPLET_FIELDS)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s has %lld fields in a row; choose three with `triplet=ROW,COLUMN,VALUE`",
                    sample->path, (long long)sample->width);
    for (int role = 0; role < TRIPLET_FIELDS; role++)
        layout->fields[role] = first + role;
    find_roles(sample, first, layout->fields);
    return true;
}

static bool recurs(const csv_sample *sample, int64_t field) {
    for (int row = 1; row < sample->count; row++)
        if (strcmp(cell(sample, row, field), cell(sample, 0, field)) == 0)
            return true;
    return false;
}

/* pandas heads a nameless column of values with 0, so "doc,term,0" may be a header or a triplet. It
 * is taken for a triplet if "doc" recurs below. */
static bool find_triplet_header(const csv_sample *sample, csv_layout *layout, parnmf_error *error) {
    const char *value = heading(sample, layout->fields[VALUE_FIELD]);
    int64_t numbers = count_numbers(&sample->rows[0]), row = layout->fields[ROW_FIELD];
    bool zero = numbers == 1 && strcmp(value, "0") == 0;
    bool empty_corner = has_unnamed_column(sample) && *cell(sample, 1, 0);
    layout->header = (numbers == 0 && is_text(value)) || empty_corner;
    bool suspect = first_row_counts_up(sample) || (zero && !recurs(sample, row));
    return layout->header || !suspect || ask_header(sample, error);
}

static bool find_triplets(const csv_sample *sample, const input_options *options,
                          csv_layout *layout, parnmf_error *error) {
    layout->header = options->header == ANSWER_YES;
    if (!find_fields(sample, options, layout, error) ||
        (!options->header && !find_triplet_header(sample, layout, error)))
        return false;
    for (int axis = 0; axis < 2; axis++)
        layout->keyed[axis] =
            options->index_base == BASE_NAMES ||
            2 * count_in_column(sample, layout->header, layout->fields[axis], is_no_index) >=
                sample->count - layout->header;
    if (options->index_base == BASE_AUTO && (layout->keyed[0] || layout->keyed[1]))
        layout->keyed[0] = layout->keyed[1] = true;
    return true;
}

bool layout_find(const csv_sample *sample, const input_options *options, csv_layout *layout,
                 parnmf_error *error) {
    if (layout->kind == EITHER_LAYOUT && options->triplet)
        layout->kind = TRIPLETS;
    if (layout->kind == EITHER_LAYOUT && options->name_column)
        layout->kind = TABLE;
    return (layout->kind != EITHER_LAYOUT || find_kind(sample, layout, error)) &&
           (layout->kind == TABLE ? find_table : find_triplets)(sample, options, layout, error);
}
