/* JSON Lines: an object on each line, with the document in one field and maybe its name in
 * another. */
#include "io/text/word_counts.h"

#include "base/memory.h"
#include "io/reading/keys.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static bool recognizes(const file_head *head) {
    if (head->is_folder)
        return false;
    if (has_extension(head, " jsonl ndjson json "))
        return true;
    const char *start = head->bytes + strspn(head->bytes, " \t\r\n");
    return *start == '{' && start[1 + strspn(start + 1, " \t\r")] == '"';
}

static bool refuse_field(const document_line *line, json_t *record, const char *field,
                         const char *option, parnmf_error *error) {
    SCOPED_BY(names_free) name_list fields = {0};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(record, key, value) names_append(&fields, key, strlen(key), error);
    return fail_at(line->block, line->begin, error, "there is no field '%s'; %s takes one of: %s",
                   field, option, names_listed(&fields).text);
}

/* count_words needs padding after a text. A decoded string is never longer than its line, so it is
 * copied over the line, which has that padding. */
static bool count_text(word_counter *counter, const document_line *line, json_t *record,
                       parnmf_error *error) {
    const char *field = counter->builder.shard->options->text_field
                            ? counter->builder.shard->options->text_field
                            : "text";
    const json_t *text = json_object_get(record, field);
    if (!text)
        return refuse_field(line, record, field, "`text_field`", error);
    if (!json_is_string(text))
        return json_is_null(text) ||
               fail_at(line->block, line->begin, error, "the field '%s' is not a string", field);
    const char *decoded = json_string_value(text);
    size_t length = json_string_length(text);
    char *copy = line->begin;
    for (size_t i = 0; i < length; i++)
        copy[i] = (char)(decoded[i] == '\n' || decoded[i] == '\0' ? ' ' : decoded[i]);
    return count_words(counter, copy, copy + length, line->block, copy, error);
}

static bool name_document(word_counter *counter, const document_line *line, json_t *record,
                          parnmf_error *error) {
    const char *field = counter->builder.shard->options->id_field;
    const json_t *name = json_object_get(record, field ? field : "id");
    if (field && !name)
        return refuse_field(line, record, field, "`id_field`", error);
    char digits[32] = "";
    if (json_is_integer(name))
        snprintf(digits, sizeof digits, "%lld", (long long)json_integer_value(name));
    else if (json_is_real(name) && fabs(json_real_value(name)) < 1e15) /* so no digit is lost */
        snprintf(digits, sizeof digits, "%.15g", json_real_value(name));
    const char *text = *digits ? digits : json_string_value(name);
    return text ? end_document(counter, text, document_name_length(text), error)
                : end_document(counter, line->name, line->name_length, error);
}

static bool count_record(word_counter *counter, const document_line *line, parnmf_error *error) {
    if (line->blank)
        return true;
    json_error_t fault;
    size_t length = (size_t)(line->end - line->begin), flags = JSON_ALLOW_NUL | JSON_DECODE_ANY;
    json_auto_t *record = json_loadb(line->begin, length, flags, &fault);
    /* Corpora carry hashes of 64 bits and more. */
    if (!record && json_error_code(&fault) == json_error_numeric_overflow)
        record = json_loadb(line->begin, length, flags | JSON_DECODE_INT_AS_REAL, &fault);
    if (!json_is_object(record))
        return fail_at(line->block, line->begin, error,
                       "JSON Lines needs a whole object on each line%s%s", record ? "" : ": ",
                       record ? "" : fault.text);
    return count_text(counter, line, record, error) && name_document(counter, line, record, error);
}

static bool read_jsonl(shard *s, parnmf_error *error) {
    return count_by_lines(s, count_record, &(int64_t){0}, error);
}

const matrix_format jsonl_format = {.name = "jsonl",
                                    .title = "JSON Lines",
                                    .samples = "records",
                                    .is_raw_text = true,
                                    .recognizes = recognizes,
                                    .read = read_jsonl};
