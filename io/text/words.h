/* Words in UTF-8 text. A word is a run of two or more letters, marks, digits and underscores, of
 * any script, in lower case and with its accents composed. URLs are left out. Scripts without
 * spaces are cut into words by ICU, and there one ideograph may be a word. */
#pragma once

#include "base/name_table.h"

enum {
    MAX_WORD_BYTES = 255, /* longer runs are data, such as base64, and are skipped */
    WORD_PADDING = 64,    /* bytes after a text that must be readable */
    FOLLOWS = 1 << 30     /* a flag above any word's number */
};

/* A new string with the text's case folded, its accents composed, and its soft hyphens and joiners
 * removed; NULL on failure. Text that is not UTF-8 is copied as it is. */
char *fold_case(const char *text, size_t length, parnmf_error *error);

/* True if folding would plainly change nothing. */
bool is_folded_ascii(const char *text, size_t length);

/* The text's number in a table of folded words, or -1. */
int64_t find_folded(const name_table *words, const char *text, size_t length, parnmf_error *error);

typedef struct recent_word recent_word;

/* Numbers the words of texts. Set the first three, and zero the rest. */
typedef struct {
    name_table *words;  /* borrowed */
    bool plain;         /* only runs, with their case folded: nothing is cut, and URLs stay */
    bool marks_phrases; /* FOLLOWS marks a word with only spaces or a hyphen since the last one */
    name_table
        spellings;    /* the runs with letters beyond ASCII, as written: lowering them is slow */
    int32_t *lowered; /* each spelling's number in `words`, or -1 if it is no word */
    int64_t lowered_capacity;
    recent_word *recent; /* a cache in front of `words` */
    int32_t *found;      /* the words of the last text, in order */
    int64_t found_count, found_capacity;
    const char *last_end;          /* of the last word, if it marks phrases */
    struct UBreakIterator *cutter; /* ICU's, once it is needed */
    const char *bad_byte;          /* where the last text failed by not being UTF-8 text, or NULL */
} word_finder;

/* Fills `found`. If the fault is the text's, this sets `bad_byte` and records no failure. */
bool find_words(word_finder *finder, const char *text, const char *end, parnmf_error *error);

void word_finder_free(word_finder *finder);
