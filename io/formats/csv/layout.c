#include "io/formats/csv/layout.h"

#include "base/memory.h"
#include "io/text/numbers.h"

#include <ctype.h>

enum { NO_ROLE = -1, TELLING_ROWS = 4 };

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

/* Most of it, so that one mistyped number does not turn a column of values into names. */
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
    return ask(sample, "this row holds names or values", "--header yes or --header no", error);
}

/* Whether a header's name is in a list, in any case, without punctuation and without `suffix`. */
static bool is_listed(const char *name, const char *suffix, const char *list) {
    char word[32] = " ";
    size_t length = 1;
    for (; *name && length + 2 < sizeof word; name++)
        if (isalnum((unsigned char)*name) || (unsigned char)*name >= 0x80)
            word[length++] = (char)tolower((unsigned char)*name);
    if (length > strlen(suffix) && strcmp(word + length - strlen(suffix), suffix) == 0)
        length -= strlen(suffix);
    memcpy(word + length, " ", 2);
    return strstr(list, word) != NULL;
}

static const char *const role_names[TRIPLET_FIELDS] = {
    " row i doc document cell barcode sample user ",
    " col column j term word token gene feature item movie ",
    " value val v x data count counts n freq frequency weight rating score tf tfidf "};

static int role_of(const char *name) {
    for (int role = 0; role < TRIPLET_FIELDS; role++)
        if (is_listed(name, "id", role_names[role]) || is_listed(name, "index", role_names[role]))
            return role;
    return NO_ROLE;
}

/* Whether the header names a row, a column and a value in the three fields from `first` on. */
static bool find_roles(const csv_sample *sample, int64_t first, int64_t fields[TRIPLET_FIELDS]) {
    int64_t found[TRIPLET_FIELDS] = {-1, -1, -1};
    for (int64_t field = first; field < first + TRIPLET_FIELDS; field++) {
        int role = role_of(cell(sample, 0, field));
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

static bool first_column_ascends(const csv_sample *sample, int first) {
    int64_t before = -1, number = 0;
    for (int row = first; row < sample->count; before = number, row++)
        if (!read_index(cell(sample, row, 0), &number) || number <= before)
            return false;
    return sample->count - first >= TELLING_ROWS;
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

static bool find_kind(const csv_sample *sample, csv_layout *layout, parnmf_error *error) {
    int64_t first = has_unnamed_column(sample), unused[TRIPLET_FIELDS];
    bool three = sample->width - first == TRIPLET_FIELDS && !has_short_header(sample);
    bool named = find_roles(sample, first, unused) && !has_short_header(sample);
    int data = sample->count > 1;
    if (three && (named || holds_text(sample, first + 1) || (first && holds_text(sample, first))))
        layout->kind = TRIPLETS;
    else if (named)
        return ask(sample, "this is a table or triplets with more fields",
                   "--from table or --triplet ROW,COLUMN,VALUE", error);
    else if (!three || (first && holds_text(sample, 0)) ||
             count_in_column(sample, data, first, is_no_count) > 0 ||
             count_in_column(sample, data, first + 1, is_no_count) > 0)
        layout->kind = TABLE;
    else
        return ask(sample, "three columns are a table or triplets of row, column and value",
                   "--from table or --from triplets", error);
    return true;
}

/* A header has an empty corner, or text in it and further on, or mostly. A row of data has no text
 * at all: with a name and then numbers, it could be either. */
static bool find_table_header(const csv_sample *sample, csv_layout *layout, parnmf_error *error) {
    int64_t texts = 0, width = record_width(&sample->rows[0]);
    for (int64_t field = 0; field < width; field++)
        texts += is_text(cell(sample, 0, field));
    layout->header = has_unnamed_column(sample) || texts == width || 2 * texts > width + 1 ||
                     (texts > 1 && is_text(cell(sample, 0, 0)));
    return layout->header || (texts == 0 && !first_row_counts_up(sample)) ||
           ask_header(sample, error);
}

static bool find_name_column(const csv_sample *sample, csv_layout *layout, parnmf_error *error) {
    layout->name_column = holds_text(sample, 0) || layout->short_header ||
                          (layout->header && has_unnamed_column(sample));
    const char *name = layout->header ? cell(sample, 0, 0) : "value";
    bool suspect = role_of(name) == ROW_FIELD || role_of(name) == COLUMN_FIELD ||
                   is_listed(name, "id", "  index name key label unnamed0 ") ||
                   first_column_ascends(sample, layout->header);
    return layout->name_column || !suspect || sample->width == 1 ||
           ask(sample, "the first column names the rows or holds values",
               "--name-column yes or --name-column no", error);
}

static bool find_table(const csv_sample *sample, const input_options *options, csv_layout *layout,
                       parnmf_error *error) {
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
    for (int64_t field = 0; !digits && field < sample->rows[0].count; field++)
        if (strlen(cell(sample, 0, field)) == length &&
            !strncmp(cell(sample, 0, field), word, length))
            return field + has_short_header(sample);
    int64_t position = digits ? strtoll(word, NULL, 10) : 0;
    return position <= sample->width ? position - 1 : -1;
}

static bool parse_fields(const csv_sample *sample, const char *option, csv_layout *layout,
                         parnmf_error *error) {
    const char *word = option;
    for (int role = 0; role < TRIPLET_FIELDS; role++) {
        size_t length = strcspn(word, ",");
        if ((word[length] == ',') != (role < VALUE_FIELD))
            return fail(error, PARNMF_BAD_ARGUMENT, "--triplet takes ROW,COLUMN,VALUE, not '%s'",
                        option);
        if ((layout->fields[role] = find_field(sample, word, length)) < 0)
            return fail(error, PARNMF_BAD_INPUT, "%s, line %lld: --triplet finds no field '%.*s'",
                        sample->path, (long long)sample->lines[0], (int)length, word);
        word += length + 1;
    }
    return true;
}

static bool find_fields(const csv_sample *sample, const input_options *options, csv_layout *layout,
                        parnmf_error *error) {
    if (options->triplet)
        return parse_fields(sample, options->triplet, layout, error);
    int64_t first = has_unnamed_column(sample), shift = has_short_header(sample);
    if (sample->width - first - shift != TRIPLET_FIELDS)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s has %lld fields in a row; choose three with --triplet ROW,COLUMN,VALUE",
                    sample->path, (long long)sample->width);
    bool named = find_roles(sample, first, layout->fields);
    for (int role = 0; role < TRIPLET_FIELDS; role++)
        layout->fields[role] = (named ? layout->fields[role] : first + role) + shift;
    return true;
}

static bool find_triplets(const csv_sample *sample, const input_options *options,
                          csv_layout *layout, parnmf_error *error) {
    if (!find_fields(sample, options, layout, error))
        return false;
    bool all_text =
        is_text(cell(sample, 0, layout->fields[VALUE_FIELD] - has_short_header(sample)));
    for (int64_t field = 0; field < record_width(&sample->rows[0]); field++)
        all_text &= !is_numeric(cell(sample, 0, field));
    layout->header = options->header ? options->header == ANSWER_YES : all_text;
    if (!options->header && first_row_counts_up(sample))
        return ask_header(sample, error);
    for (int axis = 0; axis < 2; axis++)
        layout->keyed[axis] =
            options->index_base == BASE_NAMES ||
            2 * count_in_column(sample, layout->header, layout->fields[axis], is_no_index) >=
                sample->count - layout->header;
    if (options->index_base == BASE_AUTO && (layout->keyed[0] || layout->keyed[1]))
        layout->keyed[0] = layout->keyed[1] = true;
    return true;
}

bool names_a_total(const char *name) {
    return strchr("aAgGsStT", *name) && is_listed(name, "s", " all grandtotal sum total ");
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
