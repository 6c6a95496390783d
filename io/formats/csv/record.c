#include "io/formats/csv/record.h"

#include "base/memory.h"
#include "io/text/numbers.h"

enum { SAFE_DIGITS = 15 }; /* below 2^53 */

static void take_field(void *bytes, size_t length, void *context) {
    record *r = context;
    if (!bytes && r->delimiter == ' ')
        return;
    if (r->count == r->capacity &&
        !reserve(&r->starts, &r->capacity, r->count + 1, sizeof(int64_t), r->error))
        return;
    int64_t needed = r->text.length + (int64_t)length + TEXT_PADDING;
    if (needed > r->text.capacity &&
        !reserve(&r->text.bytes, &r->text.capacity, needed, 1, r->error))
        return;
    char *field = r->text.bytes + r->text.length;
    for (size_t i = 0; bytes && i < length; i++) /* mostly a byte or two */
        field[i] = (char)(((char *)bytes)[i] ? ((char *)bytes)[i] : '\xff'); /* a NUL is no text */
    field[length] = '\0';
    r->starts[r->count++] = r->text.length;
    r->text.length += (int64_t)length + 1;
    r->filled += length > 0;
}

static void end_record(int terminator, void *context) {
    (void)terminator;
    ((record *)context)->ended++;
}

static void reset_parser(record *r) {
    csv_fini(&r->parser, NULL, NULL, NULL);
}

const char *record_split(record *r, char delimiter, const text_block *block, const char *line,
                         parnmf_error *error) {
    const char *next = (const char *)rawmemchr(line, '\n') + 1;
    size_t length = (size_t)(next - line);
    if (!r->started)
        r->started = csv_init(&r->parser, CSV_EMPTY_IS_NULL) == 0;
    csv_set_delim(&r->parser, (unsigned char)delimiter);
    csv_set_blk_size(&r->parser, length + 1);
    r->delimiter = delimiter;
    r->text.length = r->count = r->filled = r->ended = 0;
    r->error = error;
    if (!reserve(&r->text.bytes, &r->text.capacity, next - line + TEXT_PADDING, 1, error))
        return NULL;
    if (csv_parse(&r->parser, line, length, take_field, end_record, r) != length)
        record_failure_at(block, line, error, "%s", csv_strerror(csv_error(&r->parser)));
    /* libcsv ends a record at a CR too, and would carry what follows it into the next line. */
    const char *first_return = memchr(line, '\r', length);
    if (r->ended > 1 || (first_return && *skip_blanks(first_return) != '\n'))
        record_failure_at(block, line, error, "a carriage return within the line");
    if (r->ended == 0 && *skip_blanks(line) != '\n')
        record_failure_at(block, line, error,
                          "a quote is not closed on its line; a field cannot hold a line break");
    memset(r->text.bytes + r->text.length, 0, sizeof(uint64_t));
    if (!failed(error))
        return next;
    reset_parser(r);
    return NULL;
}

void record_free(record *r) {
    if (r->started)
        csv_free(&r->parser);
    free(r->text.bytes);
    free(r->starts);
    *r = (record){0};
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

/* As 1,500 and 12.345 do. */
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

bool read_index(const char *field, int64_t *index) {
    /* By single bytes first, as they were just stored: a wider load would wait for the stores. */
    const char *end = field;
    int64_t digits = 0;
    for (; is_digit(*end) && end - field < SAFE_DIGITS; end++)
        digits = 10 * digits + (*end - '0');
    *index = digits;
    if (*end || end == field)
        end = scan_any_index(field, index);
    return end && !*end && !(field[0] == '0' && is_digit(field[1]));
}
