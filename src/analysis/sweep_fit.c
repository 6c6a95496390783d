#include "analysis/sweep_fit.h"

#include "analysis/identifiability.h"
#include "analysis/row_sample.h"
#include "analysis/shares.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "comm/factor_scan.h"

#include <string.h>

enum { SMALL_FIT = 2000000 }; /* non-zeros times k */

parnmf_options fit_options(const parnmf_options *sweep, fit_id id, int64_t entries) {
    parnmf_options options = *sweep;
    options.k = id.k;
    options.seed = (int64_t)(((uint64_t)sweep->seed + (uint64_t)id.index) & INT64_MAX);
    /* Restarts must differ. Trials must find a good optimum, so they try each kind of start. */
    static const parnmf_init first_trials[] = {PARNMF_INIT_AUTO, PARNMF_INIT_NNDSVDA};
    bool first_trial = id.kind == FIT_TRIAL && id.index < LENGTH_OF(first_trials);
    if (sweep->init == PARNMF_INIT_AUTO && !sweep->missing)
        options.init = first_trial ? first_trials[id.index] : PARNMF_INIT_RANDOM;
    /* A loss is level before the factors are, and verdicts are about the factors. A small fit can
     * afford to go much further. HALS gains a digit in a few iterations at any size. */
    int64_t cost = entries * id.k * (sweep->missing ? id.k : 1);
    if (id.kind == FIT_RESTART && options.refine != 0 && cost <= SMALL_FIT)
        options.tol /= 1000;
    else if (id.kind == FIT_RESTART && options.refine != 0 &&
             solver_resolve_options(&options).solver == PARNMF_SOLVER_HALS)
        options.tol /= 10;
    return options;
}

static fit_outcome outcome_of(const nmf_solver *solver) {
    const parnmf_summary *summary = solver_summary(solver);
    return (fit_outcome){summary->loss, summary->relative_error, summary->iterations,
                         summary->stop_reason};
}

bool record_trial(const nmf_solver *solver, const heldout_set *set, const parnmf_options *options,
                  trial_record *record, parnmf_error *error) {
    record->outcome = outcome_of(solver);
    if (options->missing) {
        record->baseline = set->cells.baseline;
        return heldout_cells_score(&set->cells, solver, options, &record->loss, error);
    }
    const dist_factor *h = solver_factor(solver, PARNMF_H);
    range own = even_share(factor_length(h), comm_size(set->comm), comm_rank(set->comm));
    SCOPED double *values = allocate(own.count * options->k, sizeof *values, error);
    if (!agree(set->comm, error) || !factor_get_rows(h, own, values, error))
        return false;
    parnmf_parts components =
        parts_with_penalty(options->k, options->loss, (parnmf_slab){own.first, own.count, values},
                           solver_row_penalty(solver));
    return heldout_score(set, &components, options, &record->loss, &record->baseline, error);
}

static bool keep_weights(factor_source w, restart_record *record, anchor_search *documents,
                         parnmf_error *error) {
    int k = w.k;
    row_sample sample = row_sample_every(sampling_stride(w.length), w.length, 0);
    SCOPED_BY(scan_close) factor_scan scan = scan_open(w, error);
    while (scan_next(&scan, error)) {
        anchor_search_add(documents, k, scan.rows, scan.values);
        add_rows(k, scan.rows.count, scan.values, record->shares);
        for (int64_t i = 0, row = scan.rows.first; i < scan.rows.count; i++, row++)
            if (row_is_sampled(&sample, row))
                memcpy(record->weights + row / sample.stride * k, scan.values + i * k,
                       (size_t)k * sizeof(double));
    }
    if (failed(error))
        return false;
    sums_to_shares(w.comm, k, record->shares);
    all_reduce(w.comm, record->weights, record->sampled_rows * k, MPI_DOUBLE, MPI_SUM);
    return anchor_search_share(w.comm, documents, k, error);
}

static void keep_columns(const factor_scan *scan, const restart_record *record) {
    enum { TILE = 64 }; /* columns that stay in the cache while each component takes its numbers */
    int k = scan->source.k;
    float *components = record->components + (scan->rows.first - record->columns.first);
    for (int64_t tile = 0; tile < scan->rows.count; tile += TILE)
        for (int c = 0; c < k; c++)
            for (int64_t j = tile; j < min64(scan->rows.count, tile + TILE); j++) {
                float weight = (float)scan->values[j * k + c];
                components[c * record->columns.count + j] = weight < NEGLIGIBLE_WEIGHT ? 0 : weight;
            }
}

static bool keep_components(factor_source h, restart_record *record, anchor_search *terms,
                            parnmf_error *error) {
    SCOPED_BY(scan_close) factor_scan scan = scan_open(h, error);
    while (scan_next(&scan, error)) {
        anchor_search_add(terms, h.k, scan.rows, scan.values);
        keep_columns(&scan, record);
    }
    return !failed(error) && anchor_search_share(h.comm, terms, h.k, error);
}

bool record_restart(const nmf_solver *solver, MPI_Comm comm, int k, restart_record *record,
                    parnmf_error *error) {
    factor_source w = source_in_factor(comm, k, solver_factor(solver, PARNMF_W));
    factor_source h = source_in_factor(comm, k, solver_factor(solver, PARNMF_H));
    restart_record_allocate(record, k, w.length, h.own, error);
    SCOPED anchor_search *documents = allocate_zeroed(k, sizeof *documents, error);
    SCOPED anchor_search *terms = allocate_zeroed(k, sizeof *terms, error);
    if (!agree(comm, error) || !keep_weights(w, record, documents, error) ||
        !keep_components(h, record, terms, error))
        return false;
    record->outcome = outcome_of(solver);
    record->unique = components_are_unique(documents, terms, k);
    memcpy(record->penalty, solver_row_penalty(solver), (size_t)penalty_size(k) * sizeof(double));
    return true;
}
