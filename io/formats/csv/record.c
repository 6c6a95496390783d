#include "io/formats/csv/record.h"

#include "base/memory.h"
#include "io/text/numbers.h"

enum { SAFE_DIGITS = 15 }; /* below 2^53 */

/* Past the blanks that are no delimiter. */
static inline const char *skip_padding(const char *at, char delimiter) {
    while (is_blank(*at) && (*at != delimiter || delimiter == ' '))
        at++;
    return at;
}

/* The quote before `limit` that closes the cell at `at`. Without one, notes the fault. */
static const char *closing_quote(record *r, char delimiter, const char *at, const char *limit) {
    while ((at = memchr(at + 1, '"', (size_t)(limit - at - 1))) && at[1] == '"')
        at++;
    const char *after = at ? skip_padding(at + 1, delimiter) : NULL;
    if (at && (*after == delimiter || *after == '\n' || (delimiter == ' ' && after > at + 1)))
        return at;
    r->fault = !at ? QUOTE_UNCLOSED : r->fault ? r->fault : QUOTE_STRAY;
    return NULL;
}

/* The fields take no more room than their lines. */
static bool take_line_of(record *r, const char *at, parnmf_error *error) {
    r->end = next_line(at);
    return reserve(&r->text.bytes, &r->text.capacity, r->end - r->begin + TEXT_PADDING, 1, error);
}

/* With no `end`, a quoted cell ends at the next tab or line break. */
static bool split(record *r, char delimiter, const char *at, const char *end, parnmf_error *error) {
    *r = (record){.text = r->text, .starts = r->starts, .capacity = r->capacity, .begin = at};
    if (!take_line_of(r, at, error))
        return false;
    const char other = (char)(delimiter == ' ' ? '\t' : delimiter);
    int64_t length = 0;
    for (bool more = true; more; at += 1 + (delimiter == ':' && more && at[1] == ':')) {
        at = skip_padding(at, delimiter);
        if (delimiter == ' ' && *at == '\n')
            break;
        const char *close =
            *at == '"' ? closing_quote(r, delimiter, at, end ? end : at + strcspn(at, "\t\n"))
                       : NULL;
        if ((close && close >= r->end && !take_line_of(r, close, error)) ||
            (r->count == r->capacity &&
             !reserve(&r->starts, &r->capacity, r->count + 1, sizeof(int64_t), error)))
            return false;
        char *field = r->text.bytes + length, *out = field;
        if (close) {
            for (at++; at < close; at += 1 + (*at == '"'))
                *out++ = *at;
            at = delimiter == ' ' ? close + 1 : skip_padding(close + 1, delimiter);
        } else {
            while (*at != delimiter && *at != other && *at != '\n')
                *out++ = *at++;
            while (out > field && is_blank(out[-1]))
                out--;
        }
        *out = '\0';
        r->starts[r->count++] = length;
        r->filled += out > field;
        length += out + 1 - field;
        more = *at != '\n';
    }
    memset(r->text.bytes + length, 0, sizeof(uint64_t));
    return true;
}

/* Of the next line that is not empty; true if there is none. */
static bool has_tabbed_fields(const char *at, const char *end, int64_t width) {
    at += strspn(at, "\r\n");
    if (at >= end)
        return true;
    for (; *at != '\n'; at++)
        width -= *at == '\t';
    return width == 1;
}

bool record_split(record *r, char delimiter, int64_t width, const char *at, const char *end,
                  parnmf_error *error) {
    if (delimiter != '\t')
        return split(r, delimiter, at, end, error);
    if (!split(r, delimiter, at, NULL, error))
        return false;
    bool plain =
        r->fault != QUOTE_UNCLOSED || (r->count == width && has_tabbed_fields(r->end, end, width));
    r->fault = QUOTES_SOUND;
    return plain || split(r, delimiter, at, end, error);
}

void record_free(record *r) {
    free(r->text.bytes);
    free(r->starts);
    *r = (record){0};
}

bool record_check(const record *r, char delimiter, int64_t width, const text_block *block,
                  parnmf_error *error) {
    if (r->fault && delimiter != '\t')
        return fail_at(block, r->begin, error,
                       r->fault == QUOTE_UNCLOSED
                           ? "a quote is not closed: the file is cut, or a line breaks in a cell "
                             "that is no document (`text_field`)"
                           : "a stray quote; a cell that holds quotes must be in quotes itself, "
                             "with its own doubled");
    return r->count == width || (r->count > width && record_width(r) <= width) ||
           fail_at(block, r->begin, error, "%lld field%s, where other rows have %lld%s",
                   (long long)r->count, r->count == 1 ? "" : "s", (long long)width,
                   r->count > width ? "; a cell that holds the delimiter must be in quotes" : "");
}

int64_t record_find(const record *r, const char *name, int64_t from) {
    for (int64_t field = from; field < r->count; field++)
        if (strcmp(record_field(r, field), name) == 0)
            return field;
    return -1;
}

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
    return read_field(field, DECIMAL_AUTO, &(double){0}) <= FIELD_AMBIGUOUS;
}

bool is_text(const char *field) {
    return read_field(field, DECIMAL_AUTO, &(double){0}) == FIELD_TEXT;
}

int64_t count_numbers(const record *r) {
    int64_t numbers = 0;
    for (int64_t f = 0; f < r->count; f++)
        numbers += is_numeric(record_field(r, f));
    return numbers;
}

bool read_index(const char *field, int64_t *index) {
    /* The field was just stored byte by byte, and a wider load would wait for those stores. */
    const char *end = field;
    int64_t digits = 0;
    for (; is_digit(*end) && end - field < SAFE_DIGITS; end++)
        digits = 10 * digits + (*end - '0');
    *index = digits;
    if (*end || end == field)
        end = scan_any_index(field, index);
    return end && !*end && !(field[0] == '0' && is_digit(field[1]));
}
