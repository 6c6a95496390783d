#include "io/text/utf8.h"

#include <utf8proc.h>

/* The first byte that is a NUL or no part of valid UTF-8, or NULL. */
static const char *find_bad_byte(const char *text, size_t length) {
    for (const char *end = text + length; text < end;) {
        uint64_t word = 0;
        if (end - text >= (ptrdiff_t)sizeof word)
            memcpy(&word, text, sizeof word);
        if (((word | (word - 0x0101010101010101U)) & 0x8080808080808080U) == 0) {
            text += sizeof word; /* eight bytes from 1 to 127 */
            continue;
        }
        utf8proc_int32_t code = (unsigned char)*text;
        utf8proc_ssize_t bytes =
            code < 0x80 ? 1 : utf8proc_iterate((const utf8proc_uint8_t *)text, end - text, &code);
        if (bytes < 0 || code == 0)
            return text;
        text += bytes;
    }
    return NULL;
}

bool is_utf8(const char *name) {
    return !find_bad_byte(name, strlen(name));
}

void replace_bad_bytes(char *name) {
    while ((name = (char *)find_bad_byte(name, strlen(name))))
        *name = '?';
}

bool refuse_byte(const text_block *block, const char *line, char byte, parnmf_error *error) {
    if (!byte)
        return fail_at(block, line, error,
                       "a NUL byte: this is binary data or UTF-16, not UTF-8 text");
    return fail_at(block, line, error,
                   "byte 0x%02X is not UTF-8; save the file as UTF-8, or convert it with iconv",
                   (unsigned char)byte);
}

bool check_name(const text_block *block, const char *line, const char *name, size_t length,
                parnmf_error *error) {
    const char *bad = find_bad_byte(name, length);
    return !bad || refuse_byte(block, line ? line : bad, *bad, error);
}
