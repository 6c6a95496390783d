#include "io/formats/csv/csv.h"

#include "base/memory.h"
#include "io/text/numbers.h"

#include <stdio.h>

enum { LISTED_COLUMNS = 8, FIRST_UNIX_TIME = 100000000 };

static bool ask(const csv_sample *s, const char *question, const char *options,
                parnmf_error *error) {
    return fail_at(&s->block, s->rows->begin, error, "cannot tell %s; say so with %s", question,
                   options);
}

/* pandas writes its index with no heading, and calls it "Unnamed: 0" if it saves the file again. */
static bool is_index(const csv_sample *s, const profile *columns, int64_t c) {
    return s->count > 1 && s->width > 1 && !columns[c].empty &&
           (!*heading(s, c) || strncmp(heading(s, c), "Unnamed: ", strlen("Unnamed: ")) == 0);
}

/* The first row is a header if text stands above most columns of numbers, or above the first column
 * and one of those. It may be one if it has other text or unusual numbers, or reads 0, 1, 2 ... as
 * pandas' nameless columns do. Triplets have text anyway, but pandas heads their values with 0. */
static bool find_header(const csv_sample *s, const profile *columns, int64_t first,
                        csv_layout *layout, parnmf_error *error) {
    int64_t numeric = 0, headed = 0, counted = 0, number = 0;
    for (int64_t c = first; c < s->width; c++) {
        numeric += !holds_text(&columns[c]);
        headed += !holds_text(&columns[c]) && is_text(heading(s, c));
        counted += read_index(heading(s, c), &number) && number == c;
    }
    bool table = layout->kind == TABLE, names = holds_text(&columns[first]);
    bool corner = is_index(s, columns, first); /* or, amid numbers, a missing value */
    bool ascends = columns[first].rises == columns[first].numbers - 1;
    bool certain = layout->header || 2 * headed > numeric ||
                   (corner && (!table || names || headed > 0 || ascends)) ||
                   (table && (numeric == 0 || (is_text(heading(s, first)) && headed > !names)));
    bool possible = corner || headed > 0 || numeric == 0 ||
                    (counted == s->width && counted > 2 - table) ||
                    (table ? names || first_row_is_unusual(s, columns)
                           : names && strcmp(heading(s, layout->parts[VALUE]), "0") == 0);
    layout->header = s->options->header ? s->options->header == ANSWER_YES : certain;
    return s->options->header || certain || !possible ||
           ask(s, "whether this row holds names or values", "`header=yes` or `header=no`", error);
}

/* `word` is a column, or a run of them such as 2-6 or 7-. A heading implies a header. */
static bool assign(const csv_sample *s, char *word, column_role role, const char *option,
                   csv_layout *layout, parnmf_error *error) {
    char *dash = word + strspn(word, "0123456789");
    bool run = dash > word && *dash == '-' && (!dash[1] || is_all_digits(dash + 1));
    if (run)
        *dash = '\0';
    int64_t first = find_column(s, word, option, error);
    int64_t last = !run ? first : dash[1] ? find_column(s, dash + 1, option, error) : s->width - 1;
    for (int64_t c = min64(first, last); !failed(error) && c <= max64(first, last); c++)
        layout->roles[c] = role;
    if (role <= VALUE)
        layout->parts[role] = first;
    layout->header |= !is_all_digits(word);
    return !failed(error);
}

/* In `columns`, a role holds up to the next one: "name:1,2,skip:Length". */
static bool assign_given_roles(const csv_sample *s, csv_layout *layout, parnmf_error *error) {
    static const char *const prefixes[] = {"row:", "column:", "value:", "name:", "skip:"};
    const char *columns = s->options->columns, *given = columns ? columns : s->options->triplet;
    SCOPED char *list = given ? format_text(error, "%s", given) : NULL;
    column_role role = UNDECIDED;
    char *rest = list;
    for (int place = 0; rest && !failed(error); place++) {
        char *word = strsep(&rest, ",");
        for (column_role r = ROW; r <= SKIP; r++)
            if (columns && strncmp(word, prefixes[r], strlen(prefixes[r])) == 0)
                word += strlen(prefixes[role = r]);
        if (columns ? role == UNDECIDED || s->options->triplet : !rest != (place == VALUE))
            return fail(error, PARNMF_BAD_ARGUMENT,
                        "give either `columns=ROLE:COLUMN,...`, where a role is name, value, skip, "
                        "row or column, or `triplet=ROW,COLUMN,VALUE`");
        assign(s, word, columns ? role : (column_role)place, columns ? "columns" : "triplet",
               layout, error);
    }
    return !failed(error);
}

static bool has_role(const csv_sample *s, const csv_layout *layout, column_role role) {
    for (int64_t column = 0; column < s->width; column++)
        if (layout->roles[column] == role)
            return true;
    return false;
}

/* Passes over a sheet's empty columns and all indices but the last. Returns the next column. */
static int64_t pass_margin(const csv_sample *s, const profile *columns, column_role *roles) {
    int64_t c = 0;
    for (; c + 1 < s->width && (roles[c] == UNDECIDED || roles[c] == SKIP); c++)
        if (!*heading(s, c) && columns[c].empty == columns[c].cells)
            roles[c] = BLANK;
        else if (roles[c] == SKIP ||
                 (is_index(s, columns, c) && *heading(s, c + 1) && is_index(s, columns, c + 1)))
            roles[c] = SKIP;
        else
            break;
    return c;
}

/* Amid sparse columns, or in a `vocabulary` of sorted headings, "time" is a term like another. */
static bool holds_values(const csv_sample *s, const profile *columns, int64_t c, int64_t first,
                         bool vocabulary, const csv_layout *layout) {
    const profile *p = &columns[c];
    if (holds_text(p) || (p->numbers == 0 && !s->options->missing))
        return false;
    const char *name = layout->header ? heading(s, c) : "";
    bool term = c > first + 1 && c < s->width - 1 && (vocabulary || 2 * p->zeros >= p->numbers);
    return s->options->columns_are_known || first == s->width - 1 ||
           !(p->unusual || (!term && (heading_is(LABEL, name) || heading_is(TOTAL, name))) ||
             (c == first && (part_named(name) <= COLUMN || may_name_rows(p, layout->header))));
}

static bool ask_about_columns(const csv_sample *s, const column_role *roles, int64_t first,
                              parnmf_error *error) {
    char names[LISTED_COLUMNS * 48] = "", numbers[LISTED_COLUMNS * 24] = "";
    int listed = 0;
    for (int64_t c = 0; c < s->width && listed < LISTED_COLUMNS; c++)
        if (roles[c] == UNDECIDED) {
            const char *comma = listed++ ? "," : "";
            snprintf(strchr(numbers, '\0'), 24, "%s%lld", comma, (long long)c + 1);
            snprintf(strchr(names, '\0'), 48, "%s '%.40s'", comma, heading(s, c));
        }
    bool only_first = listed == 1 && roles[first] == UNDECIDED && !s->options->columns;
    return fail_at(&s->block, s->rows->begin, error,
                   "cannot tell whether to take values from%s. `columns=skip:%s` leaves that out; "
                   "name: takes it for the rows' names, and value: for data (value:2- is all from "
                   "the second column on). %s",
                   names, numbers,
                   only_first ? "Or add `name_column=yes` or `name_column=no`"
                              : "Documents need `text_field`");
}

/* The first column names the rows if it holds text or is an index. Columns of numbers are values,
 * unless they may be labels. The user must say what any others are. */
static bool find_table(const csv_sample *s, const profile *columns, csv_layout *layout,
                       parnmf_error *error) {
    column_role *roles = layout->roles;
    layout->kind = TABLE;
    int64_t first = pass_margin(s, columns, roles);
    if (!find_header(s, columns, first, layout, error))
        return false;
    if (s->options->name_column)
        roles[first] = s->options->name_column == ANSWER_YES ? NAME : VALUE;
    if (roles[first] == UNDECIDED && !has_role(s, layout, NAME) &&
        (holds_text(&columns[first]) || (layout->header && is_index(s, columns, first))))
        roles[first] = NAME;
    for (int f = 0; f < s->options->details.field_count; f++)
        if (roles[layout->groups[f]] == UNDECIDED)
            roles[layout->groups[f]] = SKIP;
    bool vocabulary = s->width - first >= 2 * TELLING_RUN;
    for (int64_t c = first + 2; c < s->width; c++)
        vocabulary &= strcasecmp(heading(s, c - 1), heading(s, c)) < 0 && !columns[c].in_series;
    for (int64_t c = first; c < s->width; c++)
        if (roles[c] == UNDECIDED && holds_values(s, columns, c, first, vocabulary, layout))
            roles[c] = VALUE;
    layout->keeps_empty_rows = s->options->missing && s->width > 1 && !has_role(s, layout, NAME);
    if (has_role(s, layout, UNDECIDED))
        return ask_about_columns(s, roles, first, error);
    return has_role(s, layout, VALUE) ||
           fail_at(&s->block, s->rows->begin, error,
                   "no column holds values; documents need `text_field`");
}

/* Whether the headings of the first `count` columns from `first` tell the parts of a triplet. If
 * not, the parts are in their usual order. */
static bool find_parts(const csv_sample *s, int64_t first, int64_t count, int64_t parts[]) {
    unsigned found = 0;
    for (int64_t c = first; c < first + count; c++)
        found |= 1U << part_named(heading(s, c));
    bool named = count > 1 && found == (1U << count) - 1;
    for (int64_t c = first; c < first + count; c++)
        parts[named ? part_named(heading(s, c)) : c - first] = c;
    return named;
}

/* Keys are names if they are not indices. So are the numbers in pairs and beside a time, which are
 * identifiers with gaps. */
static void find_keys(const csv_sample *s, const profile *columns, csv_layout *layout) {
    const input_options *o = s->options;
    bool pair = layout->parts[VALUE] < 0, *keyed = layout->keyed;
    layout->square = layout->header ? heading_is(SOURCE_NODE, heading(s, layout->parts[ROW]))
                                    : pair && !o->columns;
    for (column_role axis = ROW; axis <= COLUMN; axis++) {
        const profile *p = &columns[layout->parts[axis]];
        keyed[axis] = o->index_base == BASE_NAMES || 2 * p->indices <= p->cells ||
                      (!o->index_base && (pair || layout->ratings) && !o->vocab && !o->row_names);
    }
    if (!o->index_base || layout->square)
        keyed[ROW] = keyed[COLUMN] = keyed[ROW] || keyed[COLUMN];
}

/* After any index, a row is an entry if the headings say so, or if it is two names and a number, a
 * rating with its time, or two whole numbers under no heading. Others of that size may be. */
static bool find_layout(const csv_sample *s, const profile *columns, csv_layout *layout,
                        parnmf_error *error) {
    bool stacked = s->width == 3 && !*heading(s, 1); /* a data frame's two indices are the keys */
    int64_t first = is_index(s, columns, 0) && !stacked, count = s->width - first;
    int64_t parts[VALUE + 1] = {-1, -1, -1};
    const profile *p = columns + first;
    bool named = find_parts(s, first, min64(count, 3), parts), given = layout->parts[ROW] >= 0;
    const char *last = heading(s, s->width - 1);
    const char *bottom = record_field(s->rows + s->count - 1, s->width - 1);
    bool timed = count == 4 && p[3].least >= FIRST_UNIX_TIME && p[2].greatest < FIRST_UNIX_TIME;
    bool dated = count == 4 && holds_text(&p[3]) && is_digit(*bottom);
    bool three = count == 3 && !holds_text(&p[2]);
    bool two =
        s->width == 2 && !first && s->count >= TELLING_RUN && holds_text(p) <= holds_text(p + 1);
    bool keys = (two || three || timed || dated) && p[0].fractions <= p[0].texts &&
                p[1].fractions <= p[1].texts && p->empty < p->cells;
    bool rated = keys && timed && (is_numeric(last) || holds_text(&p[1]));
    layout->ratings = count == 4 && !given && (named ? heading_is(TIME, last) : rated);
    if (!layout->kind &&
        (layout->ratings || (named && (count == 3 || (count == 2 && !p[1].fractions))) ||
         (two && keys && count_numbers(s->rows) == 2) ||
         (three && keys && (holds_text(&p[1]) || (first && holds_text(p))))))
        layout->kind = TRIPLETS;
    if (!layout->kind && (named || (keys && !(first && holds_text(columns)))))
        return ask(s, "whether this is a table, or a list of entries or of edges",
                   count > 3 ? "`from=table` or `triplet=R,C,V`"
                             : "`from=table` or `from=triplets`; documents need `text_field`",
                   error);
    if (layout->kind != TRIPLETS)
        return find_table(s, columns, layout, error);
    if (!s->options->columns && !given && (count <= 3 || layout->ratings))
        memcpy(layout->parts, parts, sizeof parts);
    if (layout->parts[ROW] < 0 || layout->parts[COLUMN] < 0)
        return ask(s, "which fields hold the entries", "`columns=row:R,column:C,value:V`", error);
    layout->header |= named;
    find_header(s, columns, 0, layout, error);
    find_keys(s, columns, layout);
    return !failed(error);
}

bool layout_find(const csv_sample *s, csv_layout *layout, parnmf_error *error) {
    const input_options *o = s->options;
    SCOPED profile *columns = profile_columns(s, error);
    layout->roles = allocate(s->width, sizeof *layout->roles, error);
    for (int64_t c = 0; layout->roles && c < s->width; c++)
        layout->roles[c] = UNDECIDED;
    layout->parts[ROW] = layout->parts[COLUMN] = layout->parts[VALUE] = -1;
    for (int f = 0; f < o->details.field_count; f++)
        layout->groups[f] = find_column(s, o->details.fields[f], "group_by", error);
    if (failed(error) || !assign_given_roles(s, layout, error))
        return false;
    if (layout->parts[ROW] >= 0 || layout->parts[COLUMN] >= 0)
        layout->kind = TRIPLETS;
    if (!layout->kind && (o->name_column || o->columns))
        layout->kind = TABLE;
    return find_layout(s, columns, layout, error);
}
