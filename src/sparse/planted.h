/* A synthetic corpus of word counts with planted topics, of which any rows can be made alone.
 *
 * Each topic has an equal share of the vocabulary to itself. It draws most words from that share
 * and the rest from the whole vocabulary, both by Zipf's law. A document has one topic or two, and
 * a log-normal number of distinct words. */
#pragma once

#include "base/integers.h"
#include "sparse/csr.h"

typedef struct {
    int64_t rows, cols, entries, seed;
    int topics;
} corpus_shape;

typedef struct {
    corpus_shape shape;
    int64_t stride;  /* spreads each topic's words all over the columns */
    int64_t period;  /* after which the documents' lengths repeat */
    double *offsets; /* period + 1 running sums of the lengths, before rounding */
} planted_corpus;

/* Refuses a shape that no such corpus has. */
bool planted_create(corpus_shape shape, planted_corpus *corpus, parnmf_error *error);
void planted_free(planted_corpus *corpus);

/* The number of non-zeros in the rows before `row`. */
int64_t planted_offset(const planted_corpus *corpus, int64_t row);

/* Makes `x`, canonical, and unless `w` is NULL fills it with those rows of the planted W. */
bool planted_rows(const planted_corpus *corpus, range rows, int threads, csr *x, float *w,
                  parnmf_error *error);

/* Fills a row of the planted H: the probability of each column under a topic. */
void planted_topic(const planted_corpus *corpus, int topic, float *h);
