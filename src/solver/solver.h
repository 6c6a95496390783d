/* One fit, step by step. Every function that takes an error is collective.
 *
 *     create
 *     start; or start_given; or start_from_sample; or start_update; or archive, then resume
 *     run
 *     finish, and then find_bound if it is wanted
 */
#pragma once

#include "base/choices.h"
#include "dist/svd.h"
#include "solver/archive.h"

typedef struct nmf_solver nmf_solver;

/* Refuses options that make no sense together, or on this many ranks. Does not communicate. */
bool solver_check_options(const parnmf_options *options, int ranks, parnmf_error *error);

/* The options with what AUTO stands for. */
parnmf_options solver_resolve_options(const parnmf_options *options);

/* Refuses a k that a matrix of this shape cannot have. Fixed components are not learnt, so there
 * may be any number of them. Does not communicate. */
bool solver_check_k(int k, const parnmf_known *known, long long rows, long long cols,
                    parnmf_error *error);

/* Borrows the matrix. The clock of the history starts at the time that its layout took. */
nmf_solver *solver_create(const dist_matrix *matrix, const parnmf_options *options,
                          parnmf_error *error);
void solver_destroy(nmf_solver **solver);

/* Before solver_start_given, where the caller puts a start; after solver_finish, the result. Both
 * are in X's units. In between, W H approximates X times a power of two. */
dist_factor *solver_factor(const nmf_solver *solver, parnmf_factor which);

bool solver_start(nmf_solver *solver, parnmf_error *error);
bool solver_start_given(nmf_solver *solver, bool with_w, parnmf_error *error);

/* From the finished fit of a sample of X's rows, which has had the search for a better optimum.
 * With `search_on`, that goes on in the passes over a streamed X, if the loss has a way. */
bool solver_start_from_sample(nmf_solver *solver, const nmf_solver *sample, bool search_on,
                              parnmf_error *error);

/* For a streamed X of new rows, with all its columns laid out. The model's H may have fewer. Its
 * components keep their places, and its sums (base/learnt_sums.h) count in every pass. */
bool solver_start_update(nmf_solver *solver, factor_source h, const double *learnt,
                         parnmf_error *error);

/* Iterates until it converges, reaches max_iter, or the monitor says to stop. */
bool solver_run(nmf_solver *solver, parnmf_error *error);

/* Scales and orders the components, and measures the error unless X is streamed. */
bool solver_finish(nmf_solver *solver, parnmf_error *error);

/* Adds the SVD bound to the summary. If the watch stops it, that is only an estimate. */
bool solver_find_bound(nmf_solver *solver, svd_watch watch, parnmf_error *error);

const parnmf_summary *solver_summary(const nmf_solver *solver);

/* After solver_finish; as in base/row_penalty.h. */
const double *solver_row_penalty(const nmf_solver *solver);

/* After solver_finish: each component's sum in W, in a unit of the solver's own. */
const double *solver_weight_sums(const nmf_solver *solver);

/* After solver_finish: as in base/learnt_sums.h. */
const double *solver_learnt(const nmf_solver *solver);

/* One record for each iteration so far, the same on every rank. */
const parnmf_progress *solver_history(const nmf_solver *solver, int *count);

/* The precision of the factors at present. */
parnmf_precision solver_precision(const nmf_solver *solver);

/* Saves or loads all that the next iteration depends on, but for the history and the two factors of
 * solver_factor, which are loaded after this. It may be saved from within the monitor. */
bool solver_archive(nmf_solver *solver, state_archive *archive);

/* The size of all the factors that a checkpoint would hold now. */
double solver_state_bytes(const nmf_solver *solver);

/* Goes on from a state that the caller has loaded, on any layout. */
bool solver_resume(nmf_solver *solver, const parnmf_progress *history, int count,
                   parnmf_error *error);
