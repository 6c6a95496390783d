/* What a column seems to hold, by its heading and by its cells. */
#include "io/formats/csv/csv.h"

#include "base/memory.h"
#include "io/text/numbers.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>

enum {
    FEW = 3,          /* so many columns may be labels alike; more are a kind of data */
    MANY_REPEATS = 5, /* beside which it is no chance to have none */
    LARGER = 10
};

/* In any case, without punctuation, and with or without `suffix`. */
static bool is_listed(const char *name, const char *suffix, const char *list) {
    char word[32] = " ";
    size_t length = 1;
    for (; *name && length + 2 < sizeof word; name++)
        if (isalnum((unsigned char)*name) || (unsigned char)*name >= 0x80)
            word[length++] = (char)tolower((unsigned char)*name);
    if (length > strlen(suffix) + 1 && strcmp(word + length - strlen(suffix), suffix) == 0)
        length -= strlen(suffix);
    memcpy(word + length, " ", 2);
    return strstr(list, word) != NULL;
}

/* An ending "id" must be set off, as in user_id or userId, or "acid" and "COVID" would count. */
bool heading_is(heading_kind kind, const char *heading) {
    static const char *const words[] = {
        [SOURCE_NODE] = " source src from fromnode node1 ",
        [TIME] = " time timestamp date ",
        [LABEL] =
            (" id index name key code label class target category group cluster batch patient "
             "subject entrez zip zipcode postcode date time timestamp year start end length "),
        [TOTAL] = " all grandtotal sum total ",
        [DOCUMENTS] = " text body content abstract review message comment "};
    return is_listed(heading, kind >= TOTAL ? "s" : "id", words[kind]) ||
           (kind == LABEL && strpbrk(heading, "dD") &&
            fnmatch("@(*[ ._-][iI][dD]|*[a-z]I[dD]|Unnamed: *)", heading, FNM_EXTMATCH) == 0);
}

column_role part_named(const char *heading) {
    static const char *const words[] = {
        [ROW] = " row i doc document cell barcode sample user ",
        [COLUMN] =
            " col column j term word token gene feature item movie target dst to tonode node2 ",
        [VALUE] =
            " value val v x data count counts n freq frequency weight rating score tf tfidf "};
    for (column_role part = ROW; part <= VALUE; part++)
        if (is_listed(heading, "id", words[part]) || is_listed(heading, "index", words[part]))
            return part;
    return heading_is(SOURCE_NODE, heading) ? ROW : UNDECIDED;
}

static void add_cell(profile *p, double seen[SAMPLE_ROWS], const char *field) {
    double value = 0;
    field_kind kind = read_field(field, DECIMAL_AUTO, &value);
    p->cells++;
    p->empty += !*field;
    p->texts += kind == FIELD_TEXT;
    if (kind > FIELD_AMBIGUOUS || isnan(value))
        return;
    int same = 0;
    while (same < p->numbers && seen[same] != value)
        same++;
    p->repeats += same < p->numbers;
    p->rises += p->numbers > 0 && value > seen[p->numbers - 1];
    p->falls += p->numbers > 0 && value < seen[p->numbers - 1];
    p->indices += read_index(field, &(int64_t){0});
    p->zeros += value == 0;
    p->fractions |= value > floor(value);
    p->leading_zero |= field[0] == '0' && is_digit(field[1]);
    p->least = p->numbers == 0 || value < p->least ? value : p->least;
    p->greatest = value > p->greatest ? value : p->greatest;
    seen[p->numbers++] = value;
}

static bool is_in_order(const profile *p, int shortest) {
    return p->numbers >= shortest && max64(p->rises, p->falls) == p->numbers - 1;
}

static bool is_sorted(const profile *p) {
    return min64(p->rises, p->falls) == 0 && p->rises + p->falls + 1 >= 2 * TELLING_RUN;
}

static bool is_whole(const profile *p) {
    return !p->fractions && p->numbers - p->zeros >= FEW;
}

/* Whole numbers are unusual if they have leading zeros or are sorted, or if the others have
 * fractions or repeat where these do not. So are any numbers above the bound that this returns. */
static double mark_unusual(profile *all, int64_t count) {
    int64_t numeric = 0, whole = 0, fractions = 0, varied = 0;
    double greatest[FEW + 1] = {0};
    for (const profile *p = all; p < all + count; p++) {
        numeric += p->numbers > 0;
        whole += is_whole(p);
        fractions += p->fractions;
        varied += p->numbers > 0 && p->repeats < MANY_REPEATS;
        for (int i = FEW; i >= 0; i--)
            greatest[i] =
                fmax(greatest[i], i > 0 ? fmin(greatest[i - 1], p->greatest) : p->greatest);
    }
    int64_t few = min64(FEW, numeric / 2);
    double large = LARGER * fmax(greatest[few], LARGER);
    for (profile *p = all; numeric > 1 && p < all + count; p++)
        p->unusual = p->leading_zero || (p->numbers >= FEW && p->least > large) ||
                     (is_whole(p) &&
                      (is_sorted(p) || fractions > whole || (p->repeats == 0 && varied <= few)));
    return large;
}

profile *profile_columns(const csv_sample *s, parnmf_error *error) {
    profile *columns = allocate_zeroed(s->width, sizeof *columns, error);
    double seen[SAMPLE_ROWS];
    for (int64_t column = 0; columns && column < s->width; column++)
        for (int row = s->count > 1; row < s->count; row++)
            add_cell(&columns[column], seen, cell(s, row, column));
    if (columns)
        mark_unusual(columns, s->width);
    /* So is a heading that breaks a series, as "y" does beside x1 to x9. */
    const char *middle = cell(s, 0, s->width / 2);
    int64_t alike = 0;
    for (int64_t c = 0; strpbrk(middle, "0123456789") && is_text(middle) && c < s->width; c++)
        alike += differ_only_in_digits(cell(s, 0, c), middle);
    for (int64_t c = 0; columns && alike >= max64(2 * FEW, s->width - FEW) && c < s->width; c++)
        columns[c].unusual |= !differ_only_in_digits(cell(s, 0, c), middle);
    return columns;
}

bool may_name_rows(const profile *p, bool header) {
    return is_in_order(p, header || !p->fractions ? TELLING_RUN : 2 * FEW) ||
           (header && is_whole(p) && p->repeats == 0 && p->numbers >= TELLING_RUN);
}

/* Headings may also be a scale with fractions, as wavelengths are. */
bool first_row_is_unusual(const csv_sample *s, const profile *columns) {
    profile rows[SAMPLE_ROWS] = {0};
    double seen[SAMPLE_ROWS];
    int in_order = 0;
    for (int row = 0; row < s->count; row++) {
        for (int64_t column = 0; column < min64(s->width, SAMPLE_ROWS); column++)
            if (!columns[column].unusual)
                add_cell(&rows[row], seen, cell(s, row, column));
        in_order += may_name_rows(&rows[row], false);
    }
    double large = mark_unusual(rows, s->count);
    return in_order < s->count &&
           (rows->unusual || may_name_rows(rows, false) || (s->width > 1 && rows->least > large));
}
