/* CSV or TSV with a header, and a document in one field of each row. A quoted cell may hold line
 * breaks, so the file cannot be entered in the middle: every rank splits it all, and counts the
 * words of every P-th batch of rows. */
#include "io/formats/csv/csv.h"

#include "base/memory.h"
#include "io/reading/keys.h"
#include "io/text/word_counts.h"

#include <ctype.h>

enum {
    HEADER_LINES = 20, /* the header is sought in this many, below any titles */
    SAMPLED_ROWS = 20,
    HEADING_BYTES = 40,   /* a longer field is no heading */
    DOCUMENT_BYTES = 100, /* a longer cell is no name */
    NO_DELIMITER = '\x1f' /* for a single column, whose commas are part of the text */
};

typedef struct {
    record header, row;
    text_file file;
    text_block place; /* of the row, for messages */
    int64_t text_field, id_field;
    char name[LINE_NAME_BYTES]; /* of a row that has no id: its file and line */
    char *name_digits;
    parnmf_error *error;
} document_table;

static void table_close(document_table *t) {
    record_free(&t->header);
    record_free(&t->row);
    text_close(&t->file);
}

/* -1 if there is none. */
static int64_t field_named(const record *header, const char *name, int64_t from) {
    for (int64_t field = from; field < header->count; field++)
        if (strcmp(record_field(header, field), name) == 0)
            return field;
    return -1;
}

/* The delimiter that cuts the line into the most fields. */
static char choose_delimiter(record *r, const text_block *line) {
    char best = NO_DELIMITER;
    int64_t most = 1;
    for (const char *mark = "\t;|,"; *mark; mark++)
        if (record_split(r, *mark, line, line->begin, &(parnmf_error){0}) && r->count > most) {
            best = *mark;
            most = r->count;
        }
    return best;
}

/* Whether a line has the field `wanted`, or without one, a heading that is usual for documents. */
static bool heads_documents(const record *line, const char *wanted) {
    for (int64_t field = 0; !wanted && field < line->count; field++)
        if (names_documents(record_field(line, field)))
            return true;
    return wanted && field_named(line, wanted, 0) >= 0;
}

/* Opens the file at its header. With `seek` that is the first line that heads documents, which
 * passes over titles; without, the first line that has any field. */
static bool table_open(document_table *t, const char *path, const input_options *options, bool seek,
                       parnmf_error *error) {
    text_block line;
    table_close(t);
    text_open(&t->file, path, error);
    while (!failed(error) && t->file.lines < HEADER_LINES &&
           text_next_line(&t->file, &line, error)) {
        char mark =
            (char)(options->delimiter ? options->delimiter : choose_delimiter(&t->header, &line));
        if (record_split(&t->header, mark, &line, line.begin, seek ? &(parnmf_error){0} : error) &&
            (seek ? heads_documents(&t->header, options->text_field) : t->header.filled > 0))
            return true;
    }
    return false;
}

/* Passes over a sheet's empty rows. False at the end and on failure. */
static bool next_row(document_table *t, parnmf_error *error) {
    do {
        if (!record_read(&t->row, t->header.delimiter, &t->file, &t->place, error))
            return false;
    } while (t->row.filled == 0 && t->row.count > 1);
    return (t->row.count >= record_width(&t->header) && record_width(&t->row) <= t->header.count) ||
           fail_at(&t->place, t->place.begin, error,
                   "%lld field%s, where the header has %lld; a cell that holds the delimiter or a "
                   "line break must be in quotes",
                   (long long)t->row.count, t->row.count == 1 ? "" : "s",
                   (long long)t->header.count);
}

/* Whether a letter follows a space, as in prose and not in a list of numbers. */
static bool has_second_word(const char *cell) {
    while ((cell = strchr(cell, ' ')) && !isalpha((unsigned char)cell[1]) && !(cell[1] & 0x80))
        cell++;
    return cell != NULL;
}

/* Whether some cell is prose. In a row of three or more fields that ends in a number, the first
 * field is taken for a name, however long it is. */
static bool row_has_document(const document_table *t) {
    const record *row = &t->row;
    bool named = row->count > 2 && is_numeric(record_field(row, row->count - 1));
    for (int64_t field = named; field < row->count; field++) {
        const char *cell = record_field(row, field);
        if (has_second_word(cell) &&
            (strlen(cell) > DOCUMENT_BYTES || names_documents(record_field(&t->header, field))))
            return true;
    }
    return false;
}

/* Whether a line may be a header though no heading is a usual one for documents. */
static bool is_short_headings(const record *line, bool delimited) {
    for (int64_t field = 0; field < line->count; field++)
        if (strlen(record_field(line, field)) > HEADING_BYTES)
            return false;
    return count_numbers(line) == 0 && (line->filled > 1 || delimited);
}

/* A file holds documents if it has the field that --text-field names, or else if a header stands
 * above rows of as many fields, of which most hold prose. */
static bool recognizes(const file_head *head) {
    const input_options *options = head->options;
    bool delimited = options->format || looks_delimited(head);
    if (head->is_folder || (head->binary && !delimited) || options->triplet || options->name_column)
        return false;
    if (options->text_field && (delimited || head->bytes[strcspn(head->bytes, "\t\n")] == '\t'))
        return true;
    parnmf_error error = {0};
    SCOPED_BY(table_close) document_table t = {0};
    bool headed =
        (options->text_field || delimited) && table_open(&t, head->path, options, true, &error);
    if (headed && options->text_field)
        return true;
    if (!headed && !(table_open(&t, head->path, options, false, &error) &&
                     is_short_headings(&t.header, delimited)))
        return false;
    int rows = 0, documents = 0;
    for (; rows < SAMPLED_ROWS && next_row(&t, &error); rows++)
        documents += row_has_document(&t);
    /* Prose may have equally many commas on a few lines before that fails, but hardly tabs. */
    return (!failed(&error) || headed || t.header.delimiter == '\t') && 2 * documents > rows;
}

static bool refuse_field(const shard *s, const record *header, const char *wanted,
                         const char *option, parnmf_error *error) {
    name_listing fields = names_listed(
        &(name_list){.count = header->count, .starts = header->starts, .text = header->text.bytes});
    if (wanted)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s: the header has no field '%s'; %s takes one of: %s", s->path, wanted,
                    option, fields.text);
    return fail(error, PARNMF_BAD_INPUT,
                "%s seems to be a table of documents; name their field with %s, one of: %s. If it "
                "is not, add `from=text`, `from=table` or `from=triplets`",
                s->path, option, fields.text);
}

static bool find_fields(const shard *s, document_table *t, parnmf_error *error) {
    const input_options *o = s->options;
    bool headed = table_open(t, s->path, o, true, error);
    if (!headed)
        table_open(t, s->path, o, false, error);
    if (!headed || !o->text_field)
        return refuse_field(s, &t->header, o->text_field, "`text_field`", error);
    t->text_field = field_named(&t->header, o->text_field, 0);
    t->id_field = field_named(&t->header, o->id_field ? o->id_field : "id", 0);
    if (field_named(&t->header, o->text_field, t->text_field + 1) >= 0)
        return fail(error, PARNMF_BAD_INPUT, "%s: the header has two fields '%s'; rename one",
                    s->path, o->text_field);
    return t->id_field >= 0 || !o->id_field ||
           refuse_field(s, &t->header, o->id_field, "`id_field`", error);
}

static int next_document(parnmf_text *next, void *table) {
    document_table *t = table;
    if (!next_row(t, t->error))
        return failed(t->error) ? -1 : 0;
    const char *text = record_field(&t->row, t->text_field),
               *id = record_field(&t->row, t->id_field);
    *write_digits(t->name_digits, t->place.first_line) = '\0';
    *next = (parnmf_text){text, strlen(text), *id ? id : t->name};
    return 1;
}

static bool read_documents(shard *s, parnmf_error *error) {
    SCOPED_BY(table_close) document_table t = {.error = error};
    t.name_digits = begin_line_name(s->path, t.name);
    if (find_fields(s, &t, error))
        count_texts(s, next_document, &t, true, error);
    return !failed(error);
}

const matrix_format text_csv_format = {.name = "text-csv",
                                       .title = "CSV or TSV of documents",
                                       .samples = "rows",
                                       .is_raw_text = true,
                                       .recognizes = recognizes,
                                       .read = read_documents};
