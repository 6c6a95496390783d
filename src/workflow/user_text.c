#include "workflow/user_text.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>
#include <utf8proc.h>

typedef struct {
    int32_t code; /* negative for a byte that is not UTF-8 */
    size_t bytes;
} character;

static character next_character(const char *text) {
    utf8proc_int32_t code = 0;
    utf8proc_ssize_t bytes = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &code);
    return bytes > 0 ? (character){code, (size_t)bytes} : (character){-1, 1};
}

/* Controls, line breaks, and the marks that reorder the rest of a line. */
static bool steers(int32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static int write_escape(FILE *out, const char *text, character c) {
    char escape[16];
    int width = c.bytes == 1 ? snprintf(escape, sizeof escape, "\\x%02x", (unsigned char)*text)
                             : snprintf(escape, sizeof escape, "\\u%04x", (unsigned)c.code);
    if (out)
        fputs(escape, out);
    return width;
}

static int write_character(FILE *out, const char *text, character c) {
    if (steers(c.code))
        return write_escape(out, text, c);
    if (out && c.bytes == 1) { /* nearly all of a table of millions of names */
        putc_unlocked(c.code, out);
        return 1;
    }
    if (out)
        fwrite_unlocked(text, 1, c.bytes, out);
    return utf8proc_charwidth(c.code);
}

int parnmf_write_visible(FILE *out, const char *text) {
    int width = 0;
    for (character c; *text; text += c.bytes) {
        c = next_character(text);
        width += write_character(out, text, c);
    }
    return width;
}

/* Spreadsheets skip leading blanks, and some take the full-width signs too. A leading apostrophe is
 * marked like a formula, so that dropping one always gives the name back. */
static bool needs_apostrophe(const char *text) {
    character first = next_character(text + strspn(text, " "));
    const int32_t signs[] = {'=', '+', '-', '@', '\'', 0xff1d, 0xff0b, 0xff0d, 0xff20};
    for (int i = 0; i < LENGTH_OF(signs); i++)
        if (first.code == signs[i])
            return true;
    return false;
}

/* Import dialogs split at commas and semicolons as well as tabs, unless the cell is quoted. */
void write_cell(FILE *out, const char *text) {
    bool quoted = strpbrk(text, "\",;") != NULL;
    if (quoted)
        putc_unlocked('"', out);
    if (needs_apostrophe(text))
        putc_unlocked('\'', out);
    for (character c; *text; text += c.bytes) {
        c = next_character(text);
        if (c.code == '"')
            putc_unlocked('"', out);
        write_character(out, text, c);
    }
    if (quoted)
        putc_unlocked('"', out);
}

json_t *json_text(const char *text) {
    json_t *as_it_is = json_string(text);
    if (as_it_is)
        return as_it_is;
    SCOPED char *mended = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&mended, &length);
    for (character c; out && *text; text += c.bytes) {
        c = next_character(text);
        if (c.code < 0)
            write_escape(out, text, c);
        else
            fwrite(text, 1, c.bytes, out);
    }
    return out && fclose(out) == 0 ? json_string(mended) : NULL;
}

json_t *json_figure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

const char *numbered_label(parnmf_factor which, int64_t index, char label[LABEL_SIZE]) {
    snprintf(label, LABEL_SIZE, "%s %lld", which == PARNMF_W ? "row" : "column",
             (long long)index + 1);
    return label;
}

const char *name_or_label(const name_list *names, int64_t place, parnmf_factor which, int64_t first,
                          char label[LABEL_SIZE]) {
    return names->count ? names_get(names, place) : numbered_label(which, first + place, label);
}
