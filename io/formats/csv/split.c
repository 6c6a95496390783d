/* The only user of libcsv, which a build may lack. */
#include "io/formats/csv/record.h"

#include "base/memory.h"
#include "io/text/numbers.h"
#include "io/text/utf8.h"

#ifdef PARNMF_HAS_LIBCSV
#include <csv.h>

static void take_field(void *bytes, size_t length, void *context) {
    record *r = context;
    if (r->ended || (!bytes && r->delimiter == ' '))
        return;
    if (r->count == r->capacity &&
        !reserve(&r->starts, &r->capacity, r->count + 1, sizeof(int64_t), r->error))
        return;
    char *field = r->text.bytes + r->text.length;
    for (size_t i = 0; bytes && i < length; i++) /* mostly a byte or two */
        field[i] = ((char *)bytes)[i];
    field[length] = '\0';
    r->starts[r->count++] = r->text.length;
    r->text.length += (int64_t)length + 1;
    r->filled += length > 0;
}

static void end_record(int terminator, void *context) {
    (void)terminator;
    ((record *)context)->ended = true;
}

static bool start_parser(record *r, parnmf_error *error) {
    r->parser = allocate(1, sizeof *r->parser, error);
    return r->parser && csv_init(r->parser, CSV_EMPTY_IS_NULL) == 0;
}

static void end_parser(record *r) {
    if (r->parser)
        csv_free(r->parser);
    release(&r->parser);
}

/* With the parser at the start of a record, the fields take no more room than their line. */
static bool parse_line(record *r, const text_block *block, const char *line, size_t length) {
    if (!r->parser && !start_parser(r, r->error))
        return false;
    csv_set_delim(r->parser, (unsigned char)r->delimiter);
    csv_set_blk_size(r->parser, length + 1);
    if (csv_parse(r->parser, line, length, take_field, end_record, r) != length)
        return fail_at(block, line, r->error, "%s", csv_strerror(csv_error(r->parser)));
    if (!r->ended && *skip_blanks(line) != '\n')
        return fail_at(block, line, r->error,
                       "a quote is not closed on its line; a field cannot hold a line break, and "
                       "documents are read from JSON Lines, not CSV");
    return !failed(r->error);
}
#else
static void end_parser(record *r) {
    (void)r;
}

static bool parse_line(record *r, const text_block *block, const char *line, size_t length) {
    (void)line, (void)length;
    return fail(r->error, PARNMF_BAD_INPUT, "%s is CSV, and this parnmf was built without libcsv",
                block->file->stream.path);
}
#endif

/* libcsv ends a record at a CR too, and would carry what follows it into the next line. */
static const char *find_end(const text_block *block, const char *line, parnmf_error *error) {
    const char *end = strchrnul(line, '\n');
    const char *first_return = memchr(line, '\r', (size_t)(end - line));
    if (*end != '\n')
        refuse_byte(block, line, *end, error);
    else if (first_return && skip_blanks(first_return) != end)
        record_failure_at(block, line, error, "a carriage return within the line");
    return failed(error) ? NULL : end + 1;
}

const char *record_split(record *r, char delimiter, const text_block *block, const char *line,
                         parnmf_error *error) {
    const char *next = find_end(block, line, error);
    if (!next || !reserve(&r->text.bytes, &r->text.capacity, next - line + TEXT_PADDING, 1, error))
        return NULL;
    r->delimiter = delimiter;
    r->text.length = r->count = r->filled = 0;
    r->ended = false;
    r->error = error;
    if (!parse_line(r, block, line, (size_t)(next - line))) {
        end_parser(r);
        return NULL;
    }
    memset(r->text.bytes + r->text.length, 0, sizeof(uint64_t));
    return next;
}

void record_free(record *r) {
    end_parser(r);
    free(r->text.bytes);
    free(r->starts);
    *r = (record){0};
}
