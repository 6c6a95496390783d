#include "workflow/start_file.h"

#include "comm/collective.h"
#include "io/stored/stored_factor.h"

/* Each rank goes through all of the table, and picks out its own share of X's columns. */
static bool read_matched_h(MPI_Comm comm, const component_table *table, const preparation *plan,
                           factor_sink target, uint64_t *fingerprint, parnmf_error *error) {
    int64_t k = target.k;
    range own = even_share(target.length, comm_size(comm), comm_rank(comm));
    SCOPED double *values = allocate_zeroed(own.count * k, sizeof *values, error);
    if (table->k != k)
        record_failure(error, PARNMF_BAD_INPUT, "%s has %d components, and k is %d", table->title,
                       table->k, target.k);
    if (!failed(error))
        component_table_place(table, plan, own, k, values, error);
    if (!agree(comm, error))
        return false;
    *fingerprint = checksum_of(values, own.first * k, own.count * k);
    all_reduce(comm, fingerprint, 1, MPI_UINT64_T, MPI_SUM);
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
    SCOPED_BY(component_table_free) component_table table = {0};
    SCOPED_BY(preparation_free) preparation plan = {.matched = data->block.cols};
    if (!component_table_open(comm, start.source, &table, error))
        return false;
    bool is_model = !table.values;
    if (!is_model || (table.terms.count > 0 && data->column_names.count > 0))
        component_table_match(&table, data, &plan, error);
    if (!agree(comm, error))
        return false;
    facts->matched = plan.matched;
    facts->with_w =
        all_reduce_int64(comm, is_model && !start.h_only && h5_exists(&table.file, "W"), MPI_MAX);
    stored_factor w_form = {"W", false, .checked = true}, h_form = {"H", true, .checked = true};
    return (is_model && !plan.targets
                ? factor_read(&table.file, h_form, h, &facts->fingerprint, error)
                : read_matched_h(comm, &table, &plan, h, &facts->fingerprint, error)) &&
           (!facts->with_w || factor_read(&table.file, w_form, w, &facts->fingerprint, error));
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
