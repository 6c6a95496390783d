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

/* `total` counts the record's earlier lines too. */
static bool parse_line(record *r, const text_block *block, const char *line, size_t length,
                       int64_t total, bool strict) {
    if (!r->parser && !start_parser(r, r->error))
        return false;
    csv_set_opts(r->parser, CSV_EMPTY_IS_NULL | (strict ? CSV_STRICT : 0));
    csv_set_delim(r->parser, (unsigned char)r->delimiter);
    csv_set_blk_size(r->parser, (size_t)total + 1);
    if (csv_parse(r->parser, line, length, take_field, end_record, r) != length)
        return fail_at(block, line, r->error, "%s",
                       csv_error(r->parser) == CSV_EPARSE
                           ? "a stray quote; a cell that holds quotes must be in quotes itself, "
                             "with its own doubled"
                           : csv_strerror(csv_error(r->parser)));
    return !failed(r->error);
}
#else
static void end_parser(record *r) {
    (void)r;
}

static bool parse_line(record *r, const text_block *block, const char *line, size_t length,
                       int64_t total, bool strict) {
    (void)line, (void)length, (void)total, (void)strict;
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

static void begin_record(record *r, char delimiter, parnmf_error *error) {
    r->delimiter = delimiter;
    r->text.length = r->count = r->filled = 0;
    r->ended = false;
    r->error = error;
}

/* The fields take no more room than their lines. */
static bool add_line(record *r, const text_block *block, const char *line, const char *end,
                     int64_t total, bool strict) {
    if (!reserve(&r->text.bytes, &r->text.capacity, total + TEXT_PADDING, 1, r->error) ||
        !parse_line(r, block, line, (size_t)(end - line), total, strict))
        return false;
    memset(r->text.bytes + r->text.length, 0, sizeof(uint64_t));
    return true;
}

const char *record_split(record *r, char delimiter, const text_block *block, const char *line,
                         parnmf_error *error) {
    const char *next = find_end(block, line, error);
    begin_record(r, delimiter, error);
    if (next && add_line(r, block, line, next, next - line, false) &&
        (r->ended || *skip_blanks(line) == '\n' ||
         fail_at(block, line, error,
                 "a quote is not closed on its line; only documents may hold line breaks, and "
                 "`text_field` names their field")))
        return next;
    end_parser(r);
    return NULL;
}

/* Where a cell opens with a quote, the rules are strict: a stray quote would merge rows. */
bool record_read(record *r, char delimiter, text_file *file, text_block *place,
                 parnmf_error *error) {
    begin_record(r, delimiter, error);
    int64_t total = 0;
    for (text_block line; total < MAX_LINE_BYTES && text_next_line(file, &line, error);) {
        size_t length = (size_t)(line.end - line.begin);
        if (total == 0 && *skip_blanks(line.begin) == '\n')
            continue;
        if (total == 0)
            *place = (text_block){"", .file = file, .first_line = line.first_line};
        for (char *at = line.begin; (at = memchr(at, '\r', (size_t)(line.end - at)));)
            *at = ' '; /* libcsv would end the row there */
        bool strict = total > 0 || *line.begin == '"' ||
                      memmem(line.begin, length, (char[]){delimiter, '"'}, 2);
        total += (int64_t)length;
        if (!check_name(&line, line.begin, line.begin, length, error) ||
            !add_line(r, &line, line.begin, line.end, total, strict))
            return false;
        if (r->ended)
            return true;
    }
    return total > 0 && fail_at(place, place->begin, error, "a quote is not closed");
}

void record_free(record *r) {
    end_parser(r);
    free(r->text.bytes);
    free(r->starts);
    *r = (record){0};
}
