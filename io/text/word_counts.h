/* Turns documents into rows of word counts, for the formats of raw text. */
#pragma once

#include "io/reading/reader.h"
#include "io/text/lines.h"
#include "io/text/words.h"

/* One thread's documents since its last piece. Counters do not share cache lines. */
typedef struct {
    _Alignas(64) shard *s;
    int thread;
    word_finder finder;
    int64_t *latest; /* for each word, one past its latest entry, counted over all pieces */
    int64_t known_words, latest_capacity;
    int64_t earlier_entries; /* in the pieces that were handed over */
    int32_t *words;
    double *counts;
    int64_t entries, words_capacity, counts_capacity;
    int64_t *ends; /* of each finished document's entries */
    int64_t documents, ends_capacity;
    name_list names;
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

bool end_document(word_counter *counter, const char *name, size_t length, parnmf_error *error);

/* Hands the finished documents to the shard as a piece. */
bool flush_documents(word_counter *counter, int64_t order, parnmf_error *error);

/* A line of a file that holds a document on each. */
typedef struct {
    const text_block *block;
    char *begin, *end; /* without its newline */
    const char *name;  /* such as "corpus.txt:17" */
    size_t name_length;
    bool blank;
} document_line;

typedef bool (*line_counter)(word_counter *counter, const document_line *line, parnmf_error *error);

/* Collective. Runs `count` on each line of the shard, over all ranks and threads, and tells
 * how many were blank. */
bool count_by_lines(shard *s, line_counter count, int64_t *blank_lines, parnmf_error *error);
