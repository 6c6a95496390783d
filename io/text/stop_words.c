#include "io/text/stop_words.h"

#include "base/memory.h"
#include "io/text/languages.h"
#include "io/text/utf8.h"
#include "io/text/words.h"

#include <string.h>

static const language *language_named(const char *name) {
    for (int l = 0; l < LANGUAGE_COUNT; l++)
        if (strcmp(languages[l].name, name) == 0)
            return &languages[l];
    return NULL;
}

bool is_built_in_list(const char *source) {
    return language_named(source) || strcmp(source, "auto") == 0 || strcmp(source, "none") == 0;
}

bool stop_words_add(const char *text, name_table *words, parnmf_error *error) {
    static const char separators[] = " \t\r\n,";
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        SCOPED char *word = fold_case(text, length, error);
        if (!word || name_table_add(words, word, strlen(word), error) < 0)
            return false;
        text += length;
    }
    return true;
}

static bool add_file(const char *path, bool as_text, name_table *words, parnmf_error *error) {
    SCOPED_BY(text_close) text_file file = {0};
    SCOPED_BY(name_table_free) name_table unused = {0};
    SCOPED_BY(word_finder_free)
    word_finder finder = {.words = as_text ? words : &unused, .plain = true};
    if (!text_open(&file, path, error))
        return false;
    for (text_block line; !failed(error) && text_next_line(&file, &line, error);) {
        if (*line.begin == '#')
            continue;
        if (!find_words(&finder, line.begin, line.end, error))
            return finder.bad_byte && refuse_byte(&line, line.begin, *finder.bad_byte, error);
        SCOPED char *text = format_text(error, "%.*s", (int)(line.end - line.begin), line.begin);
        if (text)
            stop_words_add(text, words, error);
    }
    return !failed(error);
}

bool stop_words_load(const char *source, bool as_text, name_table *words, parnmf_error *error) {
    const language *named = language_named(source);
    return named ? stop_words_add(named->telltales, words, error) &&
                       stop_words_add(named->others, words, error)
                 : is_built_in_list(source) || add_file(source, as_text, words, error);
}
