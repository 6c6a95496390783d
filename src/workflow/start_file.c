#include "workflow/start_file.h"

#include "comm/collective.h"
#include "io/stored/stored_factor.h"

/* The lengths and targets go by parnmf_factor. */
static bool read_start(MPI_Comm comm, start_file start, int k, const int64_t lengths[2],
                       dist_factor *const targets[2], uint64_t *fingerprint, bool *with_w,
                       parnmf_error *error) {
    SCOPED_BY(h5_close) h5_file file = {0};
    if (!h5_open(comm, start.path, &file, error))
        return false;
    *with_w = all_reduce_int64(comm, !start.h_only && h5_exists(&file, "W"), MPI_MAX);
    stored_factor w = {"W", false, .checked = true}, h = {"H", true, .checked = true};
    return factor_read(&file, h, k, lengths[PARNMF_H], targets[PARNMF_H], fingerprint, error) &&
           (!*with_w ||
            factor_read(&file, w, k, lengths[PARNMF_W], targets[PARNMF_W], fingerprint, error));
}

bool start_file_check(start_file start, const row_block *x, int k, uint64_t *fingerprint,
                      parnmf_error *error) {
    int64_t lengths[] = {x->rows, x->cols};
    bool with_w = false;
    return read_start(x->comm, start, k, lengths, (dist_factor *[2]){0}, fingerprint, &with_w,
                      error);
}

bool start_file_load(MPI_Comm comm, start_file start, int k, nmf_solver *solver,
                     parnmf_error *error) {
    dist_factor *factors[] = {solver_factor(solver, PARNMF_W), solver_factor(solver, PARNMF_H)};
    int64_t lengths[] = {factor_length(factors[PARNMF_W]), factor_length(factors[PARNMF_H])};
    bool with_w = false;
    return read_start(comm, start, k, lengths, factors, NULL, &with_w, error) &&
           solver_start_given(solver, with_w, error);
}
