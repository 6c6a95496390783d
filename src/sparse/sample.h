/* A sample of X's rows that can stand in for all of them in a fit. It depends on X and the seed,
 * and not on the order of the rows' subjects or on the ranks. */
#pragma once

#include "sparse/survey.h"

typedef struct {
    int64_t rows, cols, entries;
} sample_size;

typedef struct {
    int64_t seed;
    int64_t most_rows;
    int64_t least_rows; /* empty ones make up for any lack */
    /* Draw all rows alike, and leave their values as they are. Otherwise the rows that matter more
     * are drawn more often, and each is weighted so that its loss stands for those left out. */
    bool unweighted;
    /* Whether there is memory for a sample, alike on every rank. It is asked first with no rows, to
     * choose how many of the heaviest columns keep their entries. */
    bool (*fits)(const void *context, sample_size size);
    const void *context;
} sample_request;

/* Collective. A weighted sample is in the survey's unit. */
bool draw_sample(const row_block *x, const row_survey *survey, const sample_request *request,
                 parnmf_precision precision, int threads, row_block *sample, parnmf_error *error);
