/* A packed name is: FRAME, the text, then SEPARATOR and a value for each field, FRAME, the name. */
#include "io/reading/row_details.h"

#include "base/memory.h"

#include <string.h>

enum { FRAME = '\x1e', SEPARATOR = '\x1f' };

bool parse_detail_field(const char *text, void *options) {
    detail_options *wanted = options;
    for (int f = 0; f < wanted->field_count; f++)
        if (strcmp(wanted->fields[f], text) == 0)
            return true;
    if (!*text || wanted->field_count == MOST_FIELDS)
        return false;
    wanted->fields[wanted->field_count++] = text;
    return true;
}

static bool is_blank(char byte) {
    return (unsigned char)byte <= ' ';
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

/* It ends after a whole word, unless the script has no spaces. */
static void cut_short(text_start *start) {
    enum { LONGEST_WORD = 40 };
    int end = start->length - 1;
    while (end > 0 && continues_character(start->bytes[end]))
        end--;
    const char *space = memrchr(start->bytes + TEXT_START_BYTES - LONGEST_WORD, ' ', LONGEST_WORD);
    end = space ? (int)(space - start->bytes) : end;
    start->length = (int)(stpcpy(start->bytes + end, "…") - start->bytes);
    start->cut = true;
}

void text_start_add(text_start *start, const char *text, const char *end) {
    for (; text < end && !start->cut; text++)
        if (is_blank(*text) && (start->length == 0 || start->bytes[start->length - 1] == ' '))
            continue;
        else if (start->length < TEXT_START_BYTES)
            start->bytes[start->length++] = (char)(is_blank(*text) ? ' ' : *text);
        else if (!is_blank(*text))
            cut_short(start);
}

/* Without the blanks around it, and cut at a character. Returns the new end. */
static char *pack_value(char *out, const char *value) {
    while (*value && is_blank(*value))
        value++;
    size_t length = strnlen(value, FIELD_VALUE_BYTES);
    while (length > 0 && (continues_character(value[length]) || is_blank(value[length - 1])))
        length--;
    *out++ = SEPARATOR;
    for (size_t i = 0; i < length; i++)
        *out++ = (char)(is_blank(value[i]) ? ' ' : value[i]);
    return out;
}

bool details_name_text(name_list *names, const detail_options *wanted, const text_start *start,
                       const char *const *values, const char *name, size_t length,
                       parnmf_error *error) {
    if (!wants_details(wanted))
        return !name || names_append(names, name, length, error);
    char details[sizeof start->bytes + (size_t)MOST_FIELDS * (FIELD_VALUE_BYTES + 1) + 2] = {FRAME};
    int text = start->length - (start->length > 0 && start->bytes[start->length - 1] == ' ');
    char *end = mempcpy(details + 1, start->bytes, (size_t)text);
    for (int f = 0; f < wanted->field_count; f++)
        end = pack_value(end, values && values[f] ? values[f] : "");
    *end++ = FRAME;
    SCOPED char *packed = format_text(error, "%.*s%.*s", (int)(end - details), details,
                                      name ? (int)length : 0, name ? name : "");
    return packed && names_append(names, packed, strlen(packed), error);
}

bool details_name(name_list *names, const detail_options *wanted, const char *const *values,
                  const char *name, size_t length, parnmf_error *error) {
    static const text_start no_text;
    return details_name_text(names, wanted, &no_text, values, name, length, error);
}

bool details_name_all(name_list *names, const detail_options *wanted, const char *const *values,
                      int64_t rows, parnmf_error *error) {
    if (wanted->field_count == 0)
        return !failed(error);
    SCOPED_BY(names_free) name_list plain = *names;
    *names = (name_list){0};
    for (int64_t i = 0; i < rows && !failed(error); i++) {
        const char *name = i < plain.count ? names_get(&plain, i) : "";
        details_name(names, wanted, values ? values + i * wanted->field_count : NULL, name,
                     strlen(name), error);
    }
    return !failed(error);
}

row_details details_unpack(char *packed) {
    char *end = *packed == FRAME ? strchr(packed + 1, FRAME) : NULL, *rest = NULL;
    row_details details = {.text = "", .name = end ? end + 1 : packed};
    if (end) {
        *end = '\0';
        rest = packed + 1;
        details.text = strsep(&rest, (char[]){SEPARATOR, 0});
    }
    for (int f = 0; f < MOST_FIELDS; f++)
        details.values[f] = rest ? strsep(&rest, (char[]){SEPARATOR, 0}) : "";
    return details;
}

const char *bare_name(const char *packed) {
    const char *end = *packed == FRAME ? strchr(packed + 1, FRAME) : NULL;
    return end ? end + 1 : packed;
}
