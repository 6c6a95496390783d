#include "io/formats/csv/record.h"

#include "base/memory.h"
#include "io/text/numbers.h"

enum { SAFE_DIGITS = 15 }; /* below 2^53 */

int64_t record_width(const record *r) {
    int64_t width = r->count;
    while (width > 0 && !*record_field(r, width - 1))
        width--;
    return width;
}

static bool is_missing(const char *field) {
    static const char *const marks[] = {"", "NA", "N/A", "#N/A", "<NA>", "null", "None", "-", "?"};
    for (int i = 0; i < LENGTH_OF(marks); i++)
        if (strcasecmp(field, marks[i]) == 0)
            return true;
    return false;
}

/* Whether the mark may be separating thousands, as in 1,500 and 12.345. */
static bool looks_like_thousands(const char *field, const char *mark) {
    field += *field == '-' || *field == '+';
    return mark - field >= 1 && mark - field <= 3 && *field != '0' &&
           strspn(mark + 1, "0123456789") == 3 && mark[4] == '\0';
}

field_kind read_field(const char *field, decimal_mark mark, double *value) {
    while (*field == ' ') /* within quotes */
        field++;
    const char *found = mark == DECIMAL_AUTO ? strpbrk(field, ".,") : NULL;
    char point = (char)(found ? *found : mark == DECIMAL_COMMA ? ',' : '.');
    const char *end = scan_number(field, point, value);
    if (!end || *skip_blanks(end))
        return is_missing(field) ? FIELD_MISSING : FIELD_TEXT;
    return found && looks_like_thousands(field, found) ? FIELD_AMBIGUOUS : FIELD_NUMBER;
}

bool is_numeric(const char *field) {
    double value = 0;
    return read_field(field, DECIMAL_AUTO, &value) <= FIELD_AMBIGUOUS;
}

int64_t count_numbers(const record *r) {
    int64_t numbers = 0;
    for (int64_t f = 0; f < r->count; f++)
        numbers += is_numeric(record_field(r, f));
    return numbers;
}

bool read_index(const char *field, int64_t *index) {
    /* The field was just stored byte by byte, and a wider load would have to wait for those stores.
     */
    const char *end = field;
    int64_t digits = 0;
    for (; is_digit(*end) && end - field < SAFE_DIGITS; end++)
        digits = 10 * digits + (*end - '0');
    *index = digits;
    if (*end || end == field)
        end = scan_any_index(field, index);
    return end && !*end && !(field[0] == '0' && is_digit(field[1]));
}
