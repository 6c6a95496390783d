/* Turns documents into rows of word counts, for the formats of raw text. */
#pragma once

#include "io/reading/fragment_builder.h"
#include "io/text/numbers.h"
#include "io/text/words.h"

#include <limits.h>

/* Where phrases are wanted, a row is not counts but its words in order, for io/reading/terms.c. An
 * entry's value then says whether a phrase may join it to the entry before. */
enum { LEADING_WORD = 1, FOLLOWING_WORD = 2 };

/* One thread's documents since its last fragment. */
typedef struct {
    fragment_builder builder;
    word_finder finder;
    int64_t documents;      /* that are finished */
    int64_t document_start; /* the current document's first entry */
    int64_t *latest; /* for each word, one past its latest entry, counted over all fragments */
    int64_t known_words, latest_capacity;
    int64_t earlier_entries; /* in the fragments that were handed over */
    text_start start;        /* of the current document, if the options ask for it */
    name_list groups;        /* its values of the fields that they ask for */
} word_counter;

/* A counter for each of the shard's threads, and then one that is all zeros. NULL on failure. */
word_counter *word_counters_create(shard *s, parnmf_error *error);
void word_counters_free(word_counter **counters);

/* Adds text, which has WORD_PADDING after it, to the current document. A fault in it is reported at
 * `line` of the block, or if that is NULL where it lies. Without a block it is left to the caller
 * to report. */
bool count_words(word_counter *counter, const char *text, const char *end, const text_block *block,
                 const char *line, parnmf_error *error);

/* How much is kept of a name that a field gives. */
size_t document_name_length(const char *name);

/* Gives the current document its value of the next field that the options ask for. */
bool document_group(word_counter *counter, const char *value, size_t length, parnmf_error *error);

bool end_document(word_counter *counter, const char *name, size_t length, parnmf_error *error);

/* Hands the finished documents to the shard as a fragment. */
bool flush_documents(word_counter *counter, int64_t order, parnmf_error *error);

/* Local. Counts the words of the texts that `reader` gives on the calling thread, on all threads,
 * and returns how many texts there were. If `shared`, all ranks are given the same texts, and each
 * counts its share. Otherwise each has its own. */
int64_t count_texts(shard *s, parnmf_text_reader reader, void *context, bool shared,
                    parnmf_error *error);

enum { LINE_NAME_BYTES = NAME_MAX + MOST_DIGITS + 2 };

/* A document without a name is called FILE:LINE. Writes "FILE:", and returns its end. */
char *begin_line_name(const shard *s, char name[LINE_NAME_BYTES]);

/* A line of a file that holds a document on each. */
typedef struct {
    const text_block *block;
    char *begin, *end; /* without its newline */
    const char *name;  /* such as "corpus.txt:17" */
    size_t name_length;
    bool blank;
} document_line;

typedef bool (*line_counter)(word_counter *counter, const document_line *line, parnmf_error *error);

/* Collective. Runs `count` on each line of the shard, over all ranks and threads, and tells how
 * many were blank. */
bool count_by_lines(shard *s, line_counter count, int64_t *blank_lines, parnmf_error *error);
