#include "io/text/json_scan.h"

#include "base/integers.h"
#include "base/memory.h"
#include "io/text/numbers.h"

#include <ctype.h>
#include <utf8proc.h>

enum { KEY_BYTES = 1024, UTF8_BYTES = 4, REPLACEMENT_CHARACTER = 0xfffd };

static bool span_is(json_span value, const char *word) {
    size_t length = (size_t)(value.end - value.begin);
    return strlen(word) == length && memcmp(value.begin, word, length) == 0;
}

bool json_span_is_missing(json_span value) {
    return !value.begin || span_is(value, "null") || span_is(value, "NaN");
}

char *json_skip_space(char *at) {
    while (ends_word(*at))
        at++;
    return at;
}

static bool take(char **at, char mark) {
    *at = json_skip_space(*at);
    bool found = **at == mark;
    *at += found;
    return found;
}

static bool skip_string(char **at) {
    char *next = *at + 1;
    while (*(next += strcspn(next, "\"\\\n")) == '\\' && next[1] && next[1] != '\n')
        next += 2;
    *at = next + (*next == '"');
    return *next == '"';
}

static bool skip_scalar(char **at) {
    static const char *const words[] = {"true", "false", "null", "NaN", "Infinity", "-Infinity"};
    if (**at == '"')
        return skip_string(at);
    if (is_digit((*at)[**at == '-'])) {
        *at += strspn(*at, "0123456789+-.eE");
        return true;
    }
    for (int i = 0; i < LENGTH_OF(words); i++)
        if (strncmp(*at, words[i], strlen(words[i])) == 0) {
            *at += strlen(words[i]);
            return true;
        }
    return false;
}

/* A nested value is never used, so it is enough that its tokens are sound and its brackets close.
 */
bool json_scan_value(char **at, json_span *value) {
    value->begin = *at = json_skip_space(*at);
    int64_t depth = 0;
    do {
        if (take(at, '{') || take(at, '['))
            depth++;
        else if (depth > 0 && (take(at, '}') || take(at, ']')))
            depth--;
        else if (!(depth > 0 && (take(at, ',') || take(at, ':'))) && !skip_scalar(at))
            return false;
    } while (depth > 0);
    value->end = *at;
    return true;
}

bool json_scan_object(char **at, const json_members *members) {
    memset(members->values, 0, (size_t)members->count * sizeof(json_span));
    if (!take(at, '{'))
        return false;
    if (take(at, '}'))
        return true;
    do {
        json_span key, value;
        if (*(*at = json_skip_space(*at)) != '"' || !json_scan_value(at, &key) || !take(at, ':') ||
            !json_scan_value(at, &value))
            return false;
        char name[KEY_BYTES];
        size_t length = json_span_text(key, name, sizeof name);
        for (int i = 0; i < members->count; i++)
            if (strcmp(name, members->names[i]) == 0)
                members->values[i] = value;
        if (members->all)
            names_append(members->all, name, length, &(parnmf_error){0});
    } while (take(at, ','));
    return take(at, '}');
}

/* The code of an escape such as \u00e9, or -1. */
static int32_t code_unit(const char *at) {
    int32_t code = at[0] == '\\' && at[1] == 'u' ? 0 : -1;
    for (int i = 2; i < 6 && code >= 0; i++)
        code = !isxdigit((unsigned char)at[i])
                   ? -1
                   : 16 * code + (is_digit(at[i]) ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    return code;
}

/* Writes the character of the escape at `at`, which never takes more room. Moves both on. */
static void unescape(const char **at, char **out) {
    int32_t code = code_unit(*at);
    if (code < 0) {
        char letter = (*at)[1];
        *(*out)++ = (char)(letter == 't' ? '\t' : strchr("bfnr", letter) ? ' ' : letter);
        *at += 2;
        return;
    }
    *at += 6;
    int32_t low = (code & 0xfc00) == 0xd800 ? code_unit(*at) : -1;
    if ((low & 0xfc00) == 0xdc00) {
        code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
        *at += 6;
    }
    code = code == 0 || code == '\n'        ? ' '
           : utf8proc_codepoint_valid(code) ? code
                                            : REPLACEMENT_CHARACTER;
    *out += utf8proc_encode_char(code, (utf8proc_uint8_t *)*out);
}

size_t json_span_text(json_span value, char *out, size_t size) {
    char *next = out, *full = out + size - 1;
    if (!json_span_is_missing(value) && *value.begin != '{' && *value.begin != '[') {
        bool quoted = json_span_is_string(value);
        for (const char *at = value.begin + quoted, *end = value.end - quoted; at < end;) {
            const char *escape = memchr(at, '\\', (size_t)(end - at));
            size_t plain = (size_t)min64((escape ? escape : end) - at, full - next);
            next = (char *)memmove(next, at, plain) + plain;
            at += plain;
            if (at != escape || full - next < min64(UTF8_BYTES, end - at))
                break;
            unescape(&at, &next);
        }
    }
    *next = '\0';
    return (size_t)(next - out);
}
