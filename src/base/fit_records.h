/* The little that a sweep keeps of each of its fits. Plain data. */
#pragma once

#include "base/error.h"
#include "base/integers.h"
#include "base/row_penalty.h"

/* The held-out rows are split into batches, whose scatter gives standard errors. */
enum { HELDOUT_BATCHES = 32 };

typedef struct {
    double batch[HELDOUT_BATCHES];
} heldout_loss;

/* A restart fits all of X. A trial fits the training rows, and is scored on the held-out ones. */
typedef enum { FIT_TRIAL, FIT_RESTART } fit_kind;

typedef struct {
    fit_kind kind;
    int k, index;
} fit_id;

typedef struct {
    double loss, relative_error; /* on the rows that it was fitted to */
    int iterations;
    parnmf_stop_reason stop_reason;
} fit_outcome;

typedef struct {
    fit_outcome outcome;
    heldout_loss loss, baseline;
} trial_record;

/* Less than this of a component is held as 0: its products would be denormal, and slow. */
#define NEGLIGIBLE_WEIGHT 1e-18F

/* Alike on every rank but for `components`. {0} may be freed. */
typedef struct {
    fit_outcome outcome;
    bool unique;     /* each component has a term and a document of its own */
    double *shares;  /* of each component in the sum of W */
    double *penalty; /* as in row_penalty.h */
    int64_t sampled_rows;
    double *weights;   /* the rows of W of a sample that all restarts have in common */
    range columns;     /* this rank's */
    float *components; /* k x columns.count */
} restart_record;

/* Of the rows of W, a restart keeps one in this many. */
static inline int64_t sampling_stride(int64_t rows) {
    return max64(1, rows / 2048);
}

/* Zeroed but for `components`. */
bool restart_record_allocate(restart_record *record, int k, int64_t rows, range columns,
                             parnmf_error *error);
void restart_record_free(restart_record *record);
