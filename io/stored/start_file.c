#include "io/stored/start_file.h"

#include "comm/collective.h"
#include "io/stored/factor_stream.h"

static bool read_start(MPI_Comm comm, start_file start, int k, const factor_sink sinks[2],
                       uint64_t *fingerprint, bool *with_w, parnmf_error *error) {
    SCOPED_BY(h5_close) h5_file file = {0};
    if (!h5_open(comm, start.path, &file, error))
        return false;
    *with_w = all_reduce_int64(comm, !start.h_only && h5_exists(&file, "W"), MPI_MAX);
    stored_factor w = {"W", k, false, .checked = true}, h = {"H", k, true, .checked = true};
    return factor_read(&file, h, sinks[PARNMF_H], fingerprint, error) &&
           (!*with_w || factor_read(&file, w, sinks[PARNMF_W], fingerprint, error));
}

bool start_file_check(start_file start, const row_block *x, int k, uint64_t *fingerprint,
                      parnmf_error *error) {
    int rank = comm_rank(x->comm), ranks = comm_size(x->comm);
    factor_sink nowhere[] = {[PARNMF_W] = {even_share(x->rows, ranks, rank)},
                             [PARNMF_H] = {even_share(x->cols, ranks, rank)}};
    bool with_w = false;
    return read_start(x->comm, start, k, nowhere, fingerprint, &with_w, error);
}

bool start_file_load(MPI_Comm comm, start_file start, int k, nmf_solver *solver,
                     parnmf_error *error) {
    factor_sink factors[] = {[PARNMF_W] = sink_in_factor(comm, solver_factor(solver, PARNMF_W)),
                             [PARNMF_H] = sink_in_factor(comm, solver_factor(solver, PARNMF_H))};
    bool with_w = false;
    return read_start(comm, start, k, factors, NULL, &with_w, error) &&
           solver_start_given(solver, with_w, error);
}
