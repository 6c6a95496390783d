/* The plain tokenizer, against one that takes a character at a time. The full one must accept the
 * same texts. */
#include "io/text/words.h"

#include "base/memory.h"

#include <string.h>
#include <utf8proc.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bool continues_word(int32_t character) {
    return strchr("LMN", *utf8proc_category_string(character)) || character == '_' ||
           character == 0xad || character == 0x200c || character == 0x200d || character == 0x2060;
}

static int64_t characters_in(const char *text, size_t length) {
    int64_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

static void expect(const word_finder *finder, int64_t *next, const char *run, size_t length) {
    SCOPED char *word = fold_case(run, length, &(parnmf_error){0});
    if (length > 4 * MAX_WORD_BYTES || strlen(word) > MAX_WORD_BYTES ||
        characters_in(run, length) < 2 || characters_in(word, strlen(word)) < 2)
        return;
    if (*next == finder->found_count ||
        strcmp(word, names_get(&finder->words->names, finder->found[(*next)++])) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    SCOPED char *text = malloc(size + WORD_PADDING);
    memset(mempcpy(text, bytes, size), 'x', WORD_PADDING);
    SCOPED_BY(name_table_free) name_table words = {0};
    SCOPED_BY(word_finder_free) word_finder finder = {.words = &words, .plain = true};
    SCOPED_BY(word_finder_free) word_finder full = {.words = &words, .marks_phrases = true};
    bool accepted = find_words(&finder, text, text + size, &(parnmf_error){0});
    if (find_words(&full, text, text + size, &(parnmf_error){0}) != accepted)
        abort();
    int64_t next = 0;
    size_t run = 0;
    for (size_t at = 0, step = 0; at < size; at += step) {
        int32_t character = 0;
        utf8proc_ssize_t length =
            utf8proc_iterate(bytes + at, (utf8proc_ssize_t)(size - at), &character);
        if (length < 0 || character == 0) {
            if (accepted || finder.bad_byte != text + at)
                abort();
            return 0;
        }
        step = (size_t)length;
        if (!continues_word(character)) {
            expect(&finder, &next, text + run, at - run);
            run = at + step;
        }
    }
    expect(&finder, &next, text + run, size - run);
    if (!accepted || next != finder.found_count)
        abort();
    return 0;
}
