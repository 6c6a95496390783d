/* CSV or TSV with a header, and a document in one field of each row. A quoted cell may hold line
 * breaks, so the file has no places to start from: every rank splits it all, and counts the words
 * of its turns. */
#include "io/formats/csv/documents.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/formats/csv/headings.h"
#include "io/formats/csv/record.h"
#include "io/text/utf8.h"
#include "io/text/word_counts.h"

#include <ctype.h>
#include <stdio.h>

enum {
    HEADER_LINES = 20, /* within which it lies, below any titles */
    SAMPLED_ROWS = 20,
    HEADING_BYTES = 40,   /* a longer field is no heading */
    DOCUMENT_BYTES = 100, /* a longer cell is no name */
    NO_DELIMITER = '\x1f' /* for a single column, whose commas are part of the text */
};

typedef struct {
    record header, row;
    text_file file;
    text_block place; /* of the row, for messages */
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

/* The one that gives the most fields. */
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

/* The header is the first line that has the `wanted` field, or if that is NULL any field. */
static bool table_open(document_table *t, const char *path, char delimiter, const char *wanted,
                       parnmf_error *error) {
    text_block line;
    text_open(&t->file, path, error);
    while (!failed(error) && t->file.lines < HEADER_LINES &&
           text_next_line(&t->file, &line, error)) {
        char mark = (char)(delimiter ? delimiter : choose_delimiter(&t->header, &line));
        if (record_split(&t->header, mark, &line, line.begin,
                         wanted ? &(parnmf_error){0} : error) &&
            (wanted ? field_named(&t->header, wanted, 0) >= 0 : t->header.filled > 0))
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

/* As numbers that are set apart by spaces do not. */
static bool has_second_word(const char *cell) {
    while ((cell = strchr(cell, ' ')) && !isalpha((unsigned char)cell[1]) && !(cell[1] & 0x80))
        cell++;
    return cell != NULL;
}

/* The first field of a wide row that ends in a number is its name, however long. */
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

/* Whether short headings stand above rows of as many fields, of which most hold prose. */
static bool shows_documents(const char *path, char delimiter, bool delimited) {
    parnmf_error error = {0};
    SCOPED_BY(table_close) document_table t = {0};
    if (!table_open(&t, path, delimiter, NULL, &error) || count_numbers(&t.header) > 0 ||
        (t.header.filled == 1 && !delimited))
        return false;
    for (int64_t field = 0; field < t.header.count; field++)
        if (strlen(record_field(&t.header, field)) > HEADING_BYTES)
            return false;
    int rows = 0, documents = 0;
    for (; rows < SAMPLED_ROWS && next_row(&t, &error); rows++)
        documents += row_has_document(&t);
    /* Prose may have as many commas for a few lines, but hardly tabs. */
    return (!failed(&error) || t.header.delimiter == '\t') && 2 * documents > rows;
}

bool holds_documents(const file_head *head, const input_options *options, bool delimited) {
    if (head->is_folder || (head->binary && !delimited) || options->triplet || options->name_column)
        return false;
    SCOPED_BY(table_close) document_table t = {0};
    if (options->text_field &&
        (delimited || head->bytes[strcspn(head->bytes, "\t\n")] == '\t' ||
         table_open(&t, head->path, options->delimiter, options->text_field, &(parnmf_error){0})))
        return true;
    return shows_documents(head->path, options->delimiter, delimited);
}

static bool refuse_field(const shard *s, const record *header, const char *wanted,
                         const char *option, parnmf_error *error) {
    char fields[400] = "";
    for (int64_t field = 0; field < header->count; field++) {
        size_t used = strlen(fields);
        snprintf(fields + used, sizeof fields - used, "%s%s", used ? ", " : "",
                 record_field(header, field));
    }
    if (wanted)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s: the header has no field '%s'; %s takes one of: %s", s->path, wanted,
                    option, fields);
    return fail(error, PARNMF_BAD_INPUT,
                "%s seems to be a table of documents; name their field with %s, one of: %s. If it "
                "is not, add --from text, --from table or --from triplets",
                s->path, option, fields);
}

static bool find_fields(const shard *s, document_table *t, int64_t *text, int64_t *id,
                        parnmf_error *error) {
    const input_options *o = s->options;
    if (!o->text_field || !table_open(t, s->path, o->delimiter, o->text_field, error)) {
        table_close(t);
        table_open(t, s->path, o->delimiter, NULL, error);
        return refuse_field(s, &t->header, o->text_field, "--text-field", error);
    }
    *text = field_named(&t->header, o->text_field, 0);
    *id = field_named(&t->header, o->id_field ? o->id_field : "id", 0);
    if (field_named(&t->header, o->text_field, *text + 1) >= 0)
        return fail(error, PARNMF_BAD_INPUT, "%s: the header has two fields '%s'; rename one",
                    s->path, o->text_field);
    return *id >= 0 || !o->id_field ||
           refuse_field(s, &t->header, o->id_field, "--id-field", error);
}

static bool count_row(word_counter *counter, const document_table *t, const char *text,
                      const char *id, parnmf_error *error) {
    SCOPED char *place = *id ? NULL
                             : format_text(error, "%s:%lld", basename(counter->s->path),
                                           (long long)t->place.first_line);
    if (place)
        replace_bad_bytes(place);
    const char *name = place ? place : id;
    return !failed(error) &&
           count_words(counter, text, strchr(text, '\0'), &t->place, t->place.begin, error) &&
           end_document(counter, name, document_name_length(name), error);
}

static bool read_documents(shard *s, parnmf_error *error) {
    SCOPED_BY(word_counters_free) word_counter *counters = word_counters_create(s, error);
    SCOPED_BY(table_close) document_table t = {0};
    int64_t text = 0, id = 0, turn = 0, bytes = 0, turn_bytes = text_block_bytes();
    if (!counters || !find_fields(s, &t, &text, &id, error))
        return false;
    int rank = comm_rank(s->comm), ranks = comm_size(s->comm);
    while (!failed(error) && next_row(&t, error)) {
        if (turn % ranks == rank)
            count_row(counters, &t, record_field(&t.row, text), record_field(&t.row, id), error);
        if ((bytes += t.row.text.length) >= turn_bytes && !failed(error)) {
            flush_documents(counters, turn++, error);
            bytes = 0;
        }
    }
    return !failed(error) && flush_documents(counters, turn, error);
}

const matrix_format text_csv_format = {.name = "text-csv",
                                       .title = "CSV or TSV of documents",
                                       .samples = "rows",
                                       .is_raw_text = true,
                                       .read = read_documents};
