/* Words in UTF-8 text. A word is a run of two or more letters, marks, digits and underscores, of
 * any script, with its case folded and its accents composed. */
#pragma once

#include "base/name_table.h"

enum {
    MAX_WORD_BYTES = 255, /* longer runs are data, such as base64, and are skipped */
    WORD_PADDING = 64     /* bytes after a text that must be readable */
};

/* A new string with the text's case folded, its accents composed, and its soft hyphens and joiners
 * removed; NULL on failure. Text that is not UTF-8 is copied as it is. */
char *fold_case(const char *text, size_t length, parnmf_error *error);

typedef struct recent_word recent_word;

/* Numbers the words of texts. Set `words` and zero the rest. */
typedef struct {
    name_table *words;    /* borrowed; folded */
    name_table spellings; /* the runs with letters beyond ASCII, as written: folding them is slow */
    int32_t *folded;      /* each spelling's number in `words`, or -1 if it is no word */
    int64_t folded_capacity;
    recent_word *recent; /* a cache in front of `words` */
    int32_t *found;      /* the words of the last text, in order */
    int64_t found_count, found_capacity;
    const char *bad_byte; /* where the last text failed by not being UTF-8 text, or NULL */
} word_finder;

/* Fills `found`. If the fault is the text's, this sets `bad_byte` and records no failure. */
bool find_words(word_finder *finder, const char *text, const char *end, parnmf_error *error);

void word_finder_free(word_finder *finder);
