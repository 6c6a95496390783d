#include "analysis/sweep_fit.h"

#include "analysis/identifiability.h"
#include "analysis/row_sample.h"
#include "base/memory.h"
#include "comm/collective.h"

#include <string.h>

enum { SAMPLED_ROWS = 2048, CHUNK_NUMBERS = 1 << 16 };

/* Less than this of a part is stored as 0: its products would be denormal, and slow. */
#define NEGLIGIBLE_WEIGHT 1e-18

parnmf_options fit_options(const parnmf_options *sweep, fit_id id) {
    parnmf_options options = *sweep;
    options.k = id.k;
    options.seed = (int64_t)(((uint64_t)sweep->seed + (uint64_t)id.index) & INT64_MAX);
    /* Restarts must differ. Trials must find a good optimum, so they try each kind of start. */
    static const parnmf_init first_trials[] = {PARNMF_INIT_AUTO, PARNMF_INIT_NNDSVDA};
    bool first_trial = id.kind == FIT_TRIAL && id.index < LENGTH_OF(first_trials);
    if (sweep->init == PARNMF_INIT_AUTO)
        options.init = first_trial ? first_trials[id.index] : PARNMF_INIT_RANDOM;
    return options;
}

static fit_outcome outcome_of(const nmf_solver *solver) {
    const parnmf_summary *summary = solver_summary(solver);
    return (fit_outcome){summary->loss, summary->relative_error, summary->iterations,
                         summary->stop_reason};
}

static range own_rows(MPI_Comm comm, const dist_factor *factor) {
    return even_share(factor_length(factor), comm_size(comm), comm_rank(comm));
}

bool record_trial(const nmf_solver *solver, const heldout_set *set, const parnmf_options *options,
                  trial_record *record, parnmf_error *error) {
    record->outcome = outcome_of(solver);
    const dist_factor *h = solver_factor(solver, PARNMF_H);
    range own = own_rows(set->comm, h);
    SCOPED double *values = allocate(own.count * options->k, sizeof *values, error);
    if (!agree(set->comm, error) || !factor_get_rows(h, own, values, error))
        return false;
    parnmf_parts parts = {options->k,
                          options->loss,
                          {own.first, own.count, values},
                          solver_row_penalty(solver, false),
                          solver_row_penalty(solver, true)};
    return heldout_score(set, &parts, options, &record->loss, &record->baseline, error);
}

static row_sample sample_of(int64_t rows) {
    return row_sample_every(max64(1, rows / SAMPLED_ROWS), rows, 0);
}

/* A pass over this rank's share of a factor, a chunk at a time. */
typedef struct {
    MPI_Comm comm;
    int k;
    row_sample sample;
    restart_record *record;
} keeping;

typedef void (*chunk_keeper)(const keeping *keep, range rows, const double *values);

static void keep_weights(const keeping *keep, range rows, const double *values) {
    int k = keep->k;
    for (int64_t row = rows.first; row < range_end(rows); row++, values += k) {
        for (int c = 0; c < k; c++)
            keep->record->shares[c] += values[c];
        if (row_is_sampled(&keep->sample, row))
            memcpy(keep->record->weights + row / keep->sample.stride * k, values,
                   (size_t)k * sizeof *values);
    }
}

static void keep_parts(const keeping *keep, range rows, const double *values) {
    range columns = keep->record->columns;
    for (int c = 0; c < keep->k; c++) {
        float *part = keep->record->parts + c * columns.count + (rows.first - columns.first);
        for (int64_t j = 0; j < rows.count; j++) {
            double weight = values[j * keep->k + c];
            part[j] = weight < NEGLIGIBLE_WEIGHT ? 0 : (float)weight;
        }
    }
}

static bool pass_over(const keeping *keep, const dist_factor *factor, chunk_keeper keeper,
                      witness *search, parnmf_error *error) {
    range own = own_rows(keep->comm, factor);
    int64_t step = divide_up(CHUNK_NUMBERS, keep->k);
    int64_t longest = divide_up(factor_length(factor), comm_size(keep->comm));
    SCOPED double *values = allocate(step * keep->k, sizeof *values, error);
    if (!agree(keep->comm, error))
        return false;
    for (int64_t done = 0; done < longest; done += step) {
        range rows = {own.first + done, min64(step, own.count - done)};
        if (!factor_get_rows(factor, rows, values, error))
            return false;
        witnesses_add(search, keep->k, rows, values);
        keeper(keep, rows, values);
    }
    witnesses_share(keep->comm, search, keep->k);
    return true;
}

static void sum_over_ranks(MPI_Comm comm, int k, restart_record *record) {
    all_reduce(comm, record->weights, record->sampled_rows * k, MPI_DOUBLE, MPI_SUM);
    all_reduce(comm, record->shares, k, MPI_DOUBLE, MPI_SUM);
    double total = 0;
    for (int c = 0; c < k; c++)
        total += record->shares[c];
    for (int c = 0; total > 0 && c < k; c++)
        record->shares[c] /= total;
}

bool record_restart(const nmf_solver *solver, MPI_Comm comm, int k, restart_record *record,
                    parnmf_error *error) {
    const dist_factor *w = solver_factor(solver, PARNMF_W), *h = solver_factor(solver, PARNMF_H);
    restart_record_allocate(record, comm, k, factor_length(w), factor_length(h), error);
    keeping keep = {comm, k, sample_of(factor_length(w)), record};
    SCOPED witness *documents = allocate_zeroed(k, sizeof *documents, error);
    SCOPED witness *terms = allocate_zeroed(k, sizeof *terms, error);
    if (!agree(comm, error) || !pass_over(&keep, w, keep_weights, documents, error) ||
        !pass_over(&keep, h, keep_parts, terms, error))
        return false;
    sum_over_ranks(comm, k, record);
    record->outcome = outcome_of(solver);
    record->unique = parts_are_unique(documents, terms, k);
    memcpy(record->penalty, solver_row_penalty(solver, false), (size_t)k * sizeof(double));
    memcpy(record->penalty + k, solver_row_penalty(solver, true), (size_t)k * sizeof(double));
    return true;
}

bool restart_record_allocate(restart_record *record, MPI_Comm comm, int k, int64_t rows,
                             int64_t cols, parnmf_error *error) {
    *record = (restart_record){.sampled_rows = sample_of(rows).count,
                               .columns = even_share(cols, comm_size(comm), comm_rank(comm))};
    record->shares = allocate_zeroed(k, sizeof(double), error);
    record->penalty = allocate_zeroed(k, 2 * sizeof(double), error);
    record->weights = allocate_zeroed(record->sampled_rows * k, sizeof(double), error);
    record->parts = allocate(record->columns.count * k, sizeof(float), error);
    return !failed(error);
}

void restart_record_free(restart_record *record) {
    free(record->shares);
    free(record->penalty);
    free(record->weights);
    free(record->parts);
    *record = (restart_record){0};
}
