/* Matching the components of several runs by the cosines between them. */
#pragma once

#include "analysis/sweep_fit.h"

/* Restarts at one k. Their `columns` are the same, and tile H over the ranks. */
typedef struct {
    MPI_Comm comm;
    int k, count;
    int best; /* the run that the others are matched to; its components name the clusters */
    const restart_record *runs;
    int threads;
} run_set;

/* A run's place in a cluster. */
typedef struct {
    int component;     /* the run's own number for it */
    bool found;        /* see FOUND_COSINE */
    double cosine;     /* with the best run's component */
    double silhouette; /* by cosine distance, among all runs; NaN if k or count is 1 */
} cluster_member;

/* Alike on every rank. {0} may be freed. */
typedef struct {
    cluster_member *members; /* count x k: by run, then by cluster */
    int64_t pair_count;
    double *pair_cosines; /* of the matched components of all pairs of runs, each matched afresh */
} matching;

/* Collective. */
bool match_runs(const run_set *set, matching *result, parnmf_error *error);
void matching_free(matching *result);
