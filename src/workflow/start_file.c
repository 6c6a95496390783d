#include "workflow/start_file.h"

#include "comm/collective.h"
#include "io/stored/stored_factor.h"

#include <string.h>

/* Local. Leaves plan->targets NULL if the columns go by position. */
static void match_columns(const h5_file *file, const dataset *data, preparation *plan,
                          parnmf_error *error) {
    SCOPED_BY(names_free) name_list names = {0}, ids = {0};
    *plan = (preparation){.matched = data->block.cols};
    if (data->column_names.count == 0 || !h5_read_list(file, "column_names", &names, error) ||
        !h5_read_list(file, "column_ids", &ids, error) || names.count == 0)
        return;
    column_facts stored = {names.count, &names, .ids = ids.count == names.count ? &ids : NULL};
    column_facts own = {data->block.cols, &data->column_names, .ids = &data->column_ids};
    parnmf_error cause = {0};
    if (!preparation_match(&stored, &own, plan, &cause) && cause.status != PARNMF_NO_MEMORY)
        record_failure(error, PARNMF_BAD_INPUT,
                       "%s names none of the matrix's columns, so it cannot be a start",
                       file->path);
    pass_on(&cause, error);
}

/* Each rank goes through all of the file's H, and picks out its own share of X's columns. */
static bool read_matched_h(const h5_file *file, const preparation *plan, factor_sink target,
                           uint64_t *fingerprint, parnmf_error *error) {
    int64_t k = target.k, step = scan_step_rows(k);
    range own = even_share(target.length, comm_size(file->comm), comm_rank(file->comm));
    SCOPED double *values = allocate_zeroed(own.count * k, sizeof *values, error);
    SCOPED double *block = allocate(step * k, sizeof *block, error);
    SCOPED_BY(h5_array_close) h5_array h = {0};
    if (h5_array_open(file, "H", &h, error) && (h.rows != k || h.cols != plan->source_cols))
        record_failure(error, PARNMF_BAD_INPUT,
                       "%s: H is %lld x %lld, but its names and this k need %lld x %lld",
                       file->path, (long long)h.rows, (long long)h.cols, (long long)k,
                       (long long)plan->source_cols);
    for (int64_t first = 0; first < h.cols && !failed(error); first += step) {
        range columns = {first, min64(step, h.cols - first)};
        if (factor_read_rows(&h, true, columns, block, error) &&
            factor_check_rows(&h, true, columns, block, error))
            for (int64_t j = 0; j < columns.count; j++) {
                int64_t place = plan->targets[first + j] - own.first;
                if (place >= 0 && place < own.count)
                    memcpy(values + place * k, block + j * k, (size_t)k * sizeof *values);
            }
    }
    if (!agree(file->comm, error))
        return false;
    *fingerprint = checksum_of(values, own.first * k, own.count * k);
    all_reduce(file->comm, fingerprint, 1, MPI_UINT64_T, MPI_SUM);
    return !target.set || target.set(target.context, own, values, error);
}

typedef struct {
    uint64_t fingerprint;
    int64_t matched;
    bool with_w;
} start_facts;

static bool read_start(start_file start, const dataset *data, factor_sink w, factor_sink h,
                       start_facts *facts, parnmf_error *error) {
    MPI_Comm comm = data->block.comm;
    SCOPED_BY(h5_close) h5_file file = {0};
    SCOPED_BY(preparation_free) preparation plan = {0};
    if (h5_open(comm, start.path, &file, error))
        match_columns(&file, data, &plan, error);
    if (!agree(comm, error))
        return false;
    facts->matched = plan.matched;
    facts->with_w = all_reduce_int64(comm, !start.h_only && h5_exists(&file, "W"), MPI_MAX);
    stored_factor w_form = {"W", false, .checked = true}, h_form = {"H", true, .checked = true};
    return (plan.targets ? read_matched_h(&file, &plan, h, &facts->fingerprint, error)
                         : factor_read(&file, h_form, h, &facts->fingerprint, error)) &&
           (!facts->with_w || factor_read(&file, w_form, w, &facts->fingerprint, error));
}

bool start_file_check(start_file start, const dataset *data, int k, uint64_t *fingerprint,
                      parnmf_error *error) {
    start_facts facts = {0};
    bool sound = read_start(start, data, (factor_sink){k, data->block.rows},
                            (factor_sink){k, data->block.cols}, &facts, error);
    *fingerprint = facts.fingerprint;
    return sound;
}

bool start_file_load(start_file start, const dataset *data, int k, nmf_solver *solver,
                     int64_t *matched, parnmf_error *error) {
    start_facts facts = {0};
    bool started = read_start(start, data, sink_in_factor(k, solver_factor(solver, PARNMF_W)),
                              sink_in_factor(k, solver_factor(solver, PARNMF_H)), &facts, error) &&
                   solver_start_given(solver, facts.with_w, error);
    *matched = facts.matched;
    return started;
}
