/* A loss's search for a better optimum, which the option `refine` turns on.
 *
 * The solver itself always holds the best model with k components so far: that is what the history
 * reports, a checkpoint shows as W and H, and a stop at any iteration returns. A search does its
 * work on s->trial, a second solver with any number of components, and adopts the trial once that
 * is better. Checkpoints store the trial without the search's help. */
#pragma once

#include "solver/fit.h"

struct search_operations {
    size_t state_size; /* of s->search_state, which begins as zeros and owns no memory */
    /* The most components that a trial has, for the prediction of memory. */
    int (*widest_trial)(int k);
    /* Collective. One iteration of the fit: about one call of take_iteration, on s or on s->trial.
     * The first must be on s. It reads s->options.refine, and nothing that checkpoints do not
     * store. */
    bool (*iterate)(nmf_solver *s, parnmf_error *error);
    /* Whether nothing is left to try. The driver then iterates s until it converges. */
    bool (*is_over)(const nmf_solver *s);
    /* Collective. Saves or loads each field of the state, under a name that begins "search/". */
    void (*archive)(nmf_solver *s, state_archive *archive);
};

/* Collective. A solver with the matrix and options of s, but k components; NULL on failure. Fill
 * its `current` factors, then call restart_from_current. solver_destroy releases it. */
nmf_solver *trial_create(const nmf_solver *s, int k, parnmf_error *error);

/* Collective. Replaces a trial of more than k components by one of k, by merging those pairs that
 * matter least, or sharing out a background. Each is judged by Gram matrices of the extrapolated
 * factors, by parnmf_factor, which may be the same ones. It overwrites them. */
bool trial_merge(nmf_solver *s, double *const for_pairs[2], double *const for_background[2],
                 uint64_t key, parnmf_error *error);

/* s takes the factors and the convergence state of s->trial, which has as many components and is
 * then destroyed. */
void trial_adopt(nmf_solver *s);
