/* CSV or TSV with a document in one field of each row. A quoted cell may hold line breaks, so the
 * file cannot be entered in the middle: every rank splits it all, and counts the words of every
 * P-th batch of rows. */
#include "io/formats/csv/csv.h"

#include "base/memory.h"
#include "io/text/utf8.h"
#include "io/text/word_counts.h"

enum { DOCUMENT_BYTES = 100 }; /* a longer cell is no name, and no heading */

typedef struct {
    csv_sample sample; /* its block moves on through the file */
    record row;
    const char *at, *end; /* the lines of the block that are left */
    int64_t line, text_column, id_column, group_columns[MOST_FIELDS];
    const char *groups[MOST_FIELDS];
    char name[LINE_NAME_BYTES], *name_digits; /* of a row that has no id: its file and line */
    parnmf_error *error;
} document_table;

static void table_close(document_table *t) {
    record_free(&t->row);
    sample_free(&t->sample);
}

/* A document is prose in a long cell, or under a heading like "text". Prose
 * has several words, or characters of a script that needs no spaces. */
static bool is_document(const char *heading, const char *field) {
    const char *at = field;
    while (*at && *at != ' ' && (unsigned char)*at < 0xe0)
        at++;
    return *at && is_text(field) && strlen(heading) < DOCUMENT_BYTES / 2 &&
           (strlen(field) > DOCUMENT_BYTES || heading_is(DOCUMENTS, heading));
}

/* Whether a header stands above rows of its width, of which most hold a document. The first cell of
 * a wider row that ends in a number is a name, however long. */
static bool holds_documents(const csv_sample *s) {
    int documents = 0;
    for (int row = 1; row < s->count && s->rows[row].count == s->rows->count; row++) {
        int64_t c = s->width > 2 && is_numeric(record_field(s->rows + row, s->width - 1));
        while (c < s->width && !is_document(heading(s, c), record_field(s->rows + row, c)))
            c++;
        documents += c < s->width;
    }
    return count_numbers(s->rows) == 0 && 2 * documents > s->count - 1;
}

static bool recognizes(const file_head *head) {
    const input_options *o = head->options;
    bool named = o->format || has_extension(head, " csv tsv tab ");
    if (head->is_folder || (head->binary && !named) || o->triplet || o->name_column || o->columns)
        return false;
    SCOPED_BY(sample_free) csv_sample s = {0};
    if (!sample_read(head->path, o, true, &s, &(parnmf_error){0}))
        return o->text_field && named;
    if (o->text_field &&
        (named || s.delimiter == '\t' || o->header || record_find(s.rows, o->text_field, 0) >= 0))
        return true;
    return (named || s.rows->filled > 1) && holds_documents(&s);
}

static bool find_fields(document_table *t, parnmf_error *error) {
    const csv_sample *s = &t->sample;
    const input_options *o = s->options;
    if (!o->text_field)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s seems to be a table of documents; name their field with `text_field`, one "
                    "of: %s. If it is not, add `from=text`, `from=table` or `from=triplets`",
                    s->file.stream.path, record_listed(s->rows).text);
    int64_t headed = o->header == ANSWER_NO ? -1 : record_find(s->rows, o->text_field, 0);
    t->text_column = headed >= 0 ? headed : find_column(s, o->text_field, "text_field", error);
    t->id_column = o->id_field              ? find_column(s, o->id_field, "id_field", error)
                   : o->header == ANSWER_NO ? -1
                                            : record_find(s->rows, "id", 0);
    for (int f = 0; f < o->details.field_count; f++)
        t->group_columns[f] = find_column(s, o->details.fields[f], "group_by", error);
    if (headed >= 0 ? record_find(s->rows, o->text_field, headed + 1) >= 0 : !o->header)
        return fail_at(&s->block, s->rows->begin, error,
                       headed >= 0 ? "the header has two fields '%s'; rename one"
                                   : "field %s has no heading; add `header=yes` or `header=no`",
                       o->text_field);
    t->at = o->header == ANSWER_NO ? s->rows->begin : s->rows->end;
    t->end = whole_lines_end(&s->block);
    t->line = 1 + count_lines_in(&(text_block){s->block.begin, (char *)t->at});
    return !failed(error);
}

/* Splits the next row, once the block holds all of it and the line after it. False at the end. */
static bool split_next(document_table *t) {
    csv_sample *s = &t->sample;
    for (;;) {
        bool any = t->at < t->end &&
                   record_split(&t->row, s->delimiter, s->width, t->at, t->end, t->error);
        const char *next = any ? t->row.end + strspn(t->row.end, "\r\n") : t->end;
        if (s->file.at_end || (next < t->end && t->row.fault != QUOTE_UNCLOSED)) {
            t->at = next;
            return any;
        }
        if (failed(t->error) || !text_refill(&s->file, t->at, &s->block, t->error))
            return false;
        t->at = s->block.begin;
        t->end = whole_lines_end(&s->block);
    }
}

static int next_document(parnmf_text *next, void *table) {
    document_table *t = table;
    const csv_sample *s = &t->sample;
    const record *row = &t->row;
    do { /* past blank lines, and a sheet's empty rows */
        if (!split_next(t))
            return failed(t->error) ? -1 : 0;
        *write_digits(t->name_digits, t->line) = '\0';
        t->line += count_lines_in(&(text_block){(char *)row->begin, (char *)t->at});
    } while (row->filled == 0 && (row->count > 1 || *skip_blanks(row->begin) == '\n'));
    for (int f = 0; f < s->options->details.field_count; f++)
        t->groups[f] = record_field(row, t->group_columns[f]);
    const char *text = record_field(row, t->text_column), *id = record_field(row, t->id_column);
    *next = (parnmf_text){text, strlen(text), *id ? id : t->name, t->groups};
    if (check_name(&s->block, NULL, row->begin, (size_t)(row->end - row->begin), t->error))
        record_check(row, s->delimiter, s->width, &s->block, t->error);
    return failed(t->error) ? -1 : 1;
}

static bool read_documents(shard *s, parnmf_error *error) {
    SCOPED_BY(table_close) document_table t = {.error = error};
    t.name_digits = begin_line_name(s, t.name);
    if (sample_read(s->path, s->options, true, &t.sample, error) && find_fields(&t, error))
        count_texts(s, next_document, &t, true, error);
    return !failed(error);
}

const matrix_format text_csv_format = {.name = "text-csv",
                                       .title = "CSV or TSV of documents",
                                       .samples = "rows",
                                       .is_raw_text = true,
                                       .recognizes = recognizes,
                                       .read = read_documents};
