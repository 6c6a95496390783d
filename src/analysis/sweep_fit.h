/* One fit of a sweep, and the little that is kept of it. */
#pragma once

#include "analysis/heldout.h"
#include "solver/solver.h"

/* What a fit differs in from the sweep's options: k, its seed, its start and its tolerance. */
parnmf_options fit_options(const parnmf_options *sweep, fit_id id, int64_t entries);

/* Collective. Both take a finished solver. */
bool record_trial(const nmf_solver *solver, const heldout_set *set, const parnmf_options *options,
                  trial_record *record, parnmf_error *error);
bool record_restart(const nmf_solver *solver, MPI_Comm comm, int k, restart_record *record,
                    parnmf_error *error);
