/* What a column seems to hold, by its heading and by its cells. */
#include "io/formats/csv/csv.h"

#include "base/memory.h"
#include "io/text/numbers.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>

/* A FEW columns may be labels alike; more are a kind of data. Beside MANY_REPEATS it is no chance
 * to have none. A code has up to CLASSES values. */
enum { FEW = 3, MANY_REPEATS = 5, CLASSES = 12, LARGER = 10 };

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
bool heading_is(heading_kind kind, const char *name) {
    static const char *const words[] = {
        [SOURCE_NODE] = " source src from fromnode node1 ",
        [TIME] = " time timestamp date ",
        [LABEL] =
            (" id index name key code label class target category group cluster batch patient "
             "subject entrez zip zipcode postcode date time timestamp year start end length "),
        [TOTAL] = " all grandtotal sum total ",
        [DOCUMENTS] = " text body content abstract review message comment "};
    return is_listed(name, kind >= TOTAL ? "s" : "id", words[kind]) ||
           (kind == LABEL && strpbrk(name, "dD") &&
            fnmatch("@(*[ ._-][iI][dD]|*[a-z]I[dD]|Unnamed: *)", name, FNM_EXTMATCH) == 0);
}

column_role part_named(const char *name) {
    static const char *const words[] = {
        [ROW] = " row i doc document cell barcode sample user ",
        [COLUMN] =
            " col column j term word token gene feature item movie target dst to tonode node2 ",
        [VALUE] =
            " value val v x data count counts n freq frequency weight rating score tf tfidf "};
    for (column_role part = ROW; part <= VALUE; part++)
        if (is_listed(name, "id", words[part]) || is_listed(name, "index", words[part]))
            return part;
    return heading_is(SOURCE_NODE, name) ? ROW : UNDECIDED;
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
    p->distinct += same == p->numbers;
    p->rises += p->numbers > 0 && value > seen[p->numbers - 1];
    p->falls += p->numbers > 0 && value < seen[p->numbers - 1];
    p->indices += read_index(field, &(int64_t){0});
    p->zeros += value == 0;
    p->fractions += value > floor(value);
    p->leading_zero |= field[0] == '0' && is_digit(field[1]);
    p->least = p->numbers == 0 || value < p->least ? value : p->least;
    p->greatest = value > p->greatest ? value : p->greatest;
    seen[p->numbers++] = value;
}

static bool is_whole(const profile *p) {
    return !p->fractions && p->numbers - p->zeros >= FEW;
}

/* Identifiers never repeat, codes have several digits, and classes are few or leave no gaps. */
static bool is_quantity(const profile *p) {
    return p->fractions || (p->repeats > 0 && p->least < 100 && p->distinct > CLASSES &&
                            2 * p->greatest > 3 * p->distinct);
}

/* Or a year. Numbers that descend are a ranking, and no label. */
static bool is_date_or_ascends(const profile *p) {
    return (p->least >= 1900 && p->greatest <= 2100) || (p->least > 19e6 && p->greatest < 21e6) ||
           (p->falls == 0 && p->rises + 1 >= 2 * TELLING_RUN);
}

/* Marks what sets a few apart from the rest. Returns the bound of a tenfold gap below them. */
static double mark_unusual(profile *all, int64_t count) {
    int64_t numeric = 0, whole = 0, fractions = 0, varied = 0, coarse = 0, ordered = 0;
    double top[FEW + 1] = {0}, large = INFINITY;
    for (const profile *p = all; p < all + count; p++) {
        numeric += p->numbers > 0;
        whole += is_whole(p);
        fractions += p->fractions > 0;
        varied += p->numbers > 0 && p->repeats < MANY_REPEATS;
        coarse += p->numbers > 0 && p->distinct <= 2 * CLASSES;
        ordered += is_whole(p) && is_date_or_ascends(p);
        for (int i = FEW; i >= 0; i--)
            top[i] = fmax(top[i], i > 0 ? fmin(top[i - 1], p->greatest) : p->greatest);
    }
    int64_t few = min64(FEW, numeric / 2);
    for (int i = 1; i <= few; i++)
        large = top[i - 1] > LARGER * fmax(top[i], LARGER) ? LARGER * fmax(top[i], LARGER) : large;
    for (profile *p = all; numeric > 1 && p < all + count; p++)
        p->unusual =
            p->leading_zero || (p->numbers >= FEW && p->least > large) ||
            (is_whole(p) &&
             ((is_date_or_ascends(p) && ordered < numeric) ||
              (fractions > whole && !is_quantity(p)) || (p->repeats == 0 && varied <= few) ||
              (p->distinct <= CLASSES && coarse <= min64(FEW, numeric / 3))));
    return large;
}

static bool differ(const profile *p, const profile *other, double factor) {
    return p->greatest > factor * other->greatest || other->greatest > factor * p->greatest;
}

profile *profile_columns(const csv_sample *s, parnmf_error *error) {
    profile *all = allocate_zeroed(s->width, sizeof *all, error);
    double seen[SAMPLE_ROWS];
    if (!all)
        return NULL;
    for (int64_t column = 0; column < s->width; column++)
        for (int row = s->count > 1; row < s->count; row++)
            add_cell(&all[column], seen, record_field(s->rows + row, column));
    mark_unusual(all, s->width);
    /* A heading that breaks a series, as "y" does beside x1 to x9, needs numbers like the rest. */
    int64_t width = s->width, middle = width / 2, alike = 0;
    const char *name = heading(s, middle);
    for (int64_t c = 0; strpbrk(name, "0123456789") && is_text(name) && c < width; c++)
        alike += all[c].in_series = differ_only_in_digits(heading(s, c), name);
    for (int64_t c = 0; alike >= max64(2 * FEW, width - FEW) && c < width; c++)
        if (!is_quantity(all + c) || strlen(heading(s, c)) < 2 || differ(all + c, all + middle, 4))
            all[c].unusual |= !all[c].in_series;
    return all;
}

bool may_name_rows(const profile *p, bool header) {
    bool unique = header && is_whole(p) && p->repeats == 0 &&
                  (differ(p, p + 1, 2) || (!p->in_series && p->numbers > 2 * CLASSES));
    return p->numbers >= (header || !p->fractions ? TELLING_RUN : 2 * FEW) &&
           (unique || max64(p->rises, p->falls) == p->numbers - 1);
}

/* Headings may also be a scale with fractions, as wavelengths are. */
bool first_row_is_unusual(const csv_sample *s, const profile *columns) {
    profile rows[SAMPLE_ROWS] = {0};
    double seen[SAMPLE_ROWS];
    int in_order = 0;
    for (int row = 0; row < s->count; row++) {
        for (int64_t column = 0; column < min64(s->width, SAMPLE_ROWS); column++)
            if (!columns[column].unusual)
                add_cell(&rows[row], seen, record_field(s->rows + row, column));
        in_order += may_name_rows(&rows[row], false);
    }
    double large = mark_unusual(rows, s->count);
    return in_order < s->count && rows->distinct != 1 &&
           (rows->unusual || may_name_rows(rows, false) || (s->width > 1 && rows->least > large));
}
