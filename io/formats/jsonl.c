/* JSON records, each with a document in one field and maybe its name in another: an object on each
 * line, or one array of objects or strings. */
#include "io/text/word_counts.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/keys.h"
#include "io/text/json_scan.h"
#include "io/text/utf8.h"

enum { TEXT, ID, GROUPS, MOST_MEMBERS = GROUPS + MOST_FIELDS };
enum {
    LABEL_BYTES = 1100, /* more than is kept of a name */
    TOKEN_BYTES = 16    /* a fault so near a block's end may only be that end */
};

typedef struct {
    char *begin;
    json_span values[MOST_MEMBERS];
    char labels[MOST_MEMBERS][LABEL_BYTES]; /* the text of the values from ID on */
    const char *groups[MOST_FIELDS];
    parnmf_text document; /* without a name if the record has none */
} json_record;

static bool recognizes(const file_head *head) {
    char *start = json_skip_space(head->bytes);
    bool array = *start == '[';
    start = json_skip_space(start + array);
    return !head->is_folder &&
           (has_extension(head, " jsonl ndjson json ") || (array && *start == '"') ||
            (*start == '{' && *json_skip_space(start + 1) == '"'));
}

static const char *text_field(const input_options *options) {
    return options->text_field ? options->text_field : "text";
}

static bool scan_record(const input_options *options, char **at, json_record *r, name_list *all) {
    const char *names[MOST_MEMBERS] = {text_field(options),
                                       options->id_field ? options->id_field : "id"};
    memcpy(names + GROUPS, options->details.fields, sizeof options->details.fields);
    r->begin = *at;
    return json_scan_object(
        at, &(json_members){GROUPS + options->details.field_count, names, r->values, all});
}

static bool refuse_field(const input_options *options, const text_block *block, json_record *r,
                         int member, parnmf_error *error) {
    SCOPED_BY(names_free) name_list fields = {0};
    scan_record(options, &(char *){r->begin}, r, &fields);
    return fail_at(block, r->begin, error, "there is no field '%s'; %s takes one of: %s",
                   member == TEXT ? text_field(options) : options->id_field,
                   member == TEXT ? "`text_field`" : "`id_field`", names_listed(&fields).text);
}

/* The text is decoded over itself, where it has the padding that count_words needs. */
static bool decode_record(const input_options *options, const text_block *block, json_record *r,
                          parnmf_error *error) {
    json_span text = r->values[TEXT];
    if (!text.begin || (options->id_field && !r->values[ID].begin))
        return refuse_field(options, block, r, text.begin ? ID : TEXT, error);
    if (!json_span_is_string(text) && !json_span_is_missing(text))
        return fail_at(block, r->begin, error, "the field '%s' is not a string",
                       text_field(options));
    for (int m = ID; m < GROUPS + options->details.field_count; m++) {
        char *label = r->labels[m];
        size_t length = json_span_text(r->values[m], label, LABEL_BYTES);
        if (!json_span_is_string(r->values[m]) && length > 2 && !strcmp(label + length - 2, ".0"))
            label[length - 2] = '\0'; /* pandas turns integers into floats beside a NaN */
        if (!check_name(block, r->begin, label, document_name_length(label), error))
            return false;
        if (m >= GROUPS)
            r->groups[m - GROUPS] = label;
    }
    r->document = (parnmf_text){
        .text = text.begin,
        .length = json_span_text(text, text.begin, (size_t)(text.end - text.begin) + 1),
        .name = *r->labels[ID] ? r->labels[ID] : NULL,
        .groups = r->groups};
    return true;
}

static bool count_line(word_counter *counter, const document_line *line, parnmf_error *error) {
    if (line->blank)
        return true;
    const input_options *options = counter->builder.shard->options;
    json_record r;
    char *at = line->begin;
    if (!scan_record(options, &at, &r, NULL) || skip_blanks(at) != line->end)
        return fail_at(line->block, line->begin, error,
                       "JSON Lines needs a whole object on each line, and this fails at byte %lld",
                       (long long)min64(at - line->begin, line->end - line->begin) + 1);
    if (!decode_record(options, line->block, &r, error) ||
        !count_words(counter, r.document.text, r.document.text + r.document.length, line->block,
                     line->begin, error))
        return false;
    for (int f = 0; f < options->details.field_count; f++)
        document_group(counter, r.groups[f], strlen(r.groups[f]), error);
    const char *name = r.document.name;
    return name ? end_document(counter, name, document_name_length(name), error)
                : end_document(counter, line->name, line->name_length, error);
}

/* An array need not have lines, so it cannot be entered in the middle: every rank scans it all. */
typedef struct {
    const input_options *options;
    text_file file;
    text_block block;
    char *at; /* the bracket or comma before the next element, or the closing bracket */
    int64_t count;
    json_record record;
    char name[LINE_NAME_BYTES], *name_digits; /* of an element without one: FILE:NUMBER */
    parnmf_error *error;
} json_array_reader;

/* Moves `at` to the comma or bracket after the element, or to the fault. */
static bool scan_element(json_array_reader *a, char **at) {
    json_record *r = &a->record;
    memset(r->values, 0, sizeof r->values);
    r->begin = *at = json_skip_space(*at + 1);
    bool scanned = **at == '{' ? scan_record(a->options, at, r, NULL)
                               : **at != '[' && json_scan_value(at, &r->values[TEXT]);
    *at = json_skip_space(*at);
    bool empty = a->count == 0 && *r->begin == ']';
    return empty || (scanned && (**at == ',' || **at == ']'));
}

static bool check_end(json_array_reader *a) {
    char *at = json_skip_space(a->at + 1);
    while (at == a->block.end && !a->file.at_end && text_refill(&a->file, at, &a->block, a->error))
        at = json_skip_space(a->block.begin);
    return !failed(a->error) &&
           (at == a->block.end || fail_at(&a->block, at, a->error, "more follows the JSON array"));
}

static int next_element(parnmf_text *next, void *reader) {
    json_array_reader *a = reader;
    if (*a->at == ']')
        return check_end(a) ? 0 : -1;
    char *at = a->at;
    while (!scan_element(a, &at)) {
        if (a->file.at_end || a->block.end - at > TOKEN_BYTES)
            record_failure_at(&a->block, at - (at == a->block.end), a->error,
                              "the JSON array is cut short or damaged in its element %lld",
                              (long long)a->count + 1);
        if (failed(a->error) || !text_refill(&a->file, a->at, &a->block, a->error))
            return -1;
        at = a->at = a->block.begin;
    }
    a->at = at;
    if (a->record.begin == at)
        return check_end(a) ? 0 : -1;
    if (!decode_record(a->options, &a->block, &a->record, a->error))
        return -1;
    *next = a->record.document;
    *write_digits(a->name_digits, ++a->count) = '\0';
    next->name = next->name ? next->name : a->name;
    return check_name(&a->block, a->record.begin, next->text, next->length, a->error) ? 1 : -1;
}

static bool read_records(shard *s, parnmf_error *error) {
    json_array_reader a = {.options = s->options, .error = error};
    if (text_open(&a.file, s->path, error))
        text_refill(&a.file, NULL, &a.block, error);
    bool opened = agree(s->comm, error);
    bool array = opened && *(a.at = json_skip_space(a.block.begin)) == '[';
    a.name_digits = begin_line_name(s, a.name);
    if (array)
        count_texts(s, next_element, &a, true, error);
    text_close(&a.file);
    return opened && (array ? !failed(error) : count_by_lines(s, count_line, &(int64_t){0}, error));
}

const matrix_format jsonl_format = {.name = "jsonl",
                                    .title = "JSON Lines",
                                    .samples = "records",
                                    .is_raw_text = true,
                                    .recognizes = recognizes,
                                    .read = read_records};
