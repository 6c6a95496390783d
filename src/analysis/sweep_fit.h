/* One fit of a sweep, and the little that is kept of it. */
#pragma once

#include "analysis/heldout.h"
#include "solver/solver.h"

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

/* Alike on every rank but for `components`. {0} may be freed. */
typedef struct {
    fit_outcome outcome;
    bool unique;     /* each component has a term and a document of its own */
    double *shares;  /* of each component in the sum of W */
    double *penalty; /* the k linear, then the k quadratic coefficients of parnmf_parts */
    int64_t sampled_rows;
    double *weights;   /* the rows of W of a sample that all restarts have in common */
    range columns;     /* this rank's */
    float *components; /* k x columns.count */
} restart_record;

/* What a fit differs in from the sweep's options: k, its seed and its start. */
parnmf_options fit_options(const parnmf_options *sweep, fit_id id);

/* Collective. Both take a finished solver. */
bool record_trial(const nmf_solver *solver, const heldout_set *set, const parnmf_options *options,
                  trial_record *record, parnmf_error *error);
bool record_restart(const nmf_solver *solver, MPI_Comm comm, int k, restart_record *record,
                    parnmf_error *error);

/* Local. Zeroed but for `components`, with room for this rank's even share of `cols`. */
bool restart_record_allocate(restart_record *record, MPI_Comm comm, int k, int64_t rows,
                             int64_t cols, parnmf_error *error);
void restart_record_free(restart_record *record);
