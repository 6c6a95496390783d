#include "workflow/fitting/memory_check.h"

#include "base/memory.h"
#include "base/memory_limit.h"
#include "comm/collective.h"
#include "dist/layout_statistics.h"
#include "solver/solver.h"
#include "workflow/fitting/job_estimate.h"

#include <math.h>

/* Where this rank runs. */
typedef struct {
    int job_ranks, ranks; /* of one fit, and of all fits on this node */
    memory_limit limit;
} node;

static node this_node(MPI_Comm comm, const parnmf_options *options) {
    SCOPED_BY(comm_free) MPI_Comm neighbours = MPI_COMM_NULL;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
    memory_limit limit = node_memory_limit();
    double allowed =
        comm_size(neighbours) * all_reduce_double(neighbours, process_memory_limit(), MPI_MIN);
    if (allowed < limit.bytes)
        limit = (memory_limit){allowed, "the room under 'ulimit'"};
    if (options->memory > 0 && options->memory < limit.bytes)
        limit = (memory_limit){options->memory, "the option `memory`"};
    return (node){comm_size(comm), comm_size(neighbours), limit};
}

/* The least that any rank may take. */
static double bytes_for_a_rank(MPI_Comm comm, const parnmf_options *options) {
    node here = this_node(comm, options);
    return all_reduce_double(comm, here.limit.bytes / here.ranks, MPI_MIN);
}

memory_room room_for_reading(MPI_Comm comm, const parnmf_options *options, int width,
                             const char *folder) {
    return (memory_room){.bytes = room_in(bytes_for_a_rank(comm, options)),
                         .row_bytes = 2 * max64(width, 0) * (int64_t)sizeof(float),
                         .folder = folder};
}

memory_room room_for_fitting(MPI_Comm comm, const parnmf_options *options, const char *folder) {
    return can_stream(options) ? room_for_reading(comm, options, options->k, folder)
                               : (memory_room){0};
}

int64_t step_entries_for(MPI_Comm comm, const parnmf_options *options) {
    return room_step_entries(room_in(bytes_for_a_rank(comm, options)));
}

static double bytes_needed(node here, const matrix_profile *x, const parnmf_options *options) {
    return here.ranks * estimate_job(x, options, here.job_ranks).peak_bytes;
}

static void refuse(node here, const matrix_profile *x, const parnmf_options *options,
                   parnmf_error *error) {
    int nodes = fewest_nodes(x, options, here.ranks, here.limit.bytes);
    SCOPED char *remedy =
        nodes ? format_text(error, "it needs %d ranks, %d on each of %d such nodes",
                            nodes * here.ranks, here.ranks, nodes)
              : format_text(error, "no number of such nodes will do: give each rank more memory");
    if (remedy)
        record_failure(
            error, PARNMF_NO_MEMORY,
            "this fit would take %s on this node, where %s has %s%s; %s (see 'parnmf plan')",
            format_size(bytes_needed(here, x, options)).text, here.limit.owner,
            format_size(here.limit.bytes).text,
            options->missing     ? ", and `missing` cannot stream"
            : options->svd_bound ? ", and `svd_bound` cannot stream"
                                 : "",
            remedy);
}

/* Rows or columns of equal length touch the most ranks, so this can only overstate the memory. */
static length_histogram even_lengths(int64_t count, int64_t entries) {
    length_histogram histogram = {0};
    int bin = histogram_bin(divide_up(entries, max64(count, 1)));
    histogram.counts[bin] = (double)count;
    histogram.entries[bin] = (double)entries;
    return histogram;
}

static matrix_profile rough_profile(int64_t rows, int64_t cols, int64_t entries) {
    return (matrix_profile){
        rows, cols, entries, {even_lengths(rows, entries), even_lengths(cols, entries)}};
}

static matrix_profile rough_profile_of(const row_block *block) {
    matrix_profile x = rough_profile(block->rows, block->cols, block->entries);
    x.precision =
        (parnmf_precision)all_reduce_int64(block->comm, csr_precision(&block->local), MPI_MAX);
    return x;
}

bool check_reading_memory(stored_size size, void *planned, parnmf_error *error) {
    const planned_fit *fit = planned;
    node here = this_node(fit->comm, fit->options);
    matrix_profile x = rough_profile(size.rows, size.cols, size.entries);
    if (reading_bytes(&x, here.job_ranks) * here.ranks > here.limit.bytes &&
        solver_check_k(fit->options->k, fit->options->known, x.rows, x.cols, error))
        refuse(here, &x, fit->options, error);
    return agree(fit->comm, error);
}

bool check_fit_memory(const row_block *block, int groups, const parnmf_options *options,
                      parnmf_error *error) {
    if (!solver_check_k(options->k, options->known, block->rows, block->cols, error))
        return false;
    node here = this_node(block->comm, options);
    here.job_ranks /= groups;
    matrix_profile x = rough_profile_of(block);
    /* Only a fit that may be too large pays for a pass over X. */
    if (!all_reduce_int64(block->comm, bytes_needed(here, &x, options) > here.limit.bytes, MPI_MAX))
        return true;
    SCOPED_BY(layout_statistics_free) layout_statistics statistics = {0};
    if (!layout_statistics_measure(block, options->threads, &statistics, error))
        return false;
    measure_lengths(block, &statistics, x.lengths);
    double needed = bytes_needed(here, &x, options);
    if (needed > here.limit.bytes && groups > 1)
        record_failure(error, PARNMF_NO_MEMORY,
                       "%d fits side by side would take %s on this node, where %s has %s; give "
                       "fewer `groups`, or a larger `grid`",
                       groups, format_size(needed).text, here.limit.owner,
                       format_size(here.limit.bytes).text);
    else if (needed > here.limit.bytes)
        refuse(here, &x, options, error);
    return agree(block->comm, error);
}

bool refuse_as_too_large(const row_block *block, const parnmf_options *options,
                         parnmf_error *error) {
    matrix_profile x = rough_profile(block->rows, block->cols, block->entries);
    refuse(this_node(block->comm, options), &x, options, error);
    return agree(block->comm, error);
}

bool suit_search_to_memory(const parnmf_job *job, const row_block *block, int groups,
                           parnmf_options *options, parnmf_error *error) {
    parnmf_error shortage = {0};
    if (check_fit_memory(block, groups, options, &shortage))
        return true;
    parnmf_options plain = *options;
    plain.refine = 0;
    if (options->refine != PARNMF_REFINE_AUTO ||
        !check_fit_memory(block, groups, &plain, &(parnmf_error){0}))
        return pass_on(&shortage, error);
    say(job, PARNMF_WARNING,
        "there is no memory for the search for a better optimum, so it is left out (see 'parnmf "
        "plan')");
    *options = plain;
    return true;
}

/* Of the rows and their names, on this rank. */
static double bytes_held(const dataset *data) {
    const csr *rows = &data->block.local;
    double entries = rows->offsets ? (double)csr_entries(rows) : 0;
    return entries * (double)entry_size(csr_precision(rows)) + name_list_bytes(&data->row_names) +
           name_list_bytes(&data->column_names);
}

/* The caller's own arrays are not the fit's to count. */
bool suit_step_to_memory(dataset *data, int64_t filled_cols, const parnmf_options *options,
                         parnmf_error *error) {
    MPI_Comm comm = data->block.comm;
    node here = this_node(comm, options);
    matrix_profile x = {.cols = data->block.cols};
    x.lengths[PARNMF_H].counts[0] = (double)(x.cols - filled_cols);
    double held = data->borrowed ? 0 : bytes_held(data);
    streaming_estimate own =
        estimate_streaming(&x, options, here.job_ranks, here.limit.bytes / here.ranks - held);
    data->block.step_entries = own.step_entries;
    double needed = here.ranks * (own.peak_bytes + held);
    if (needed > here.limit.bytes)
        record_failure(error, PARNMF_NO_MEMORY,
                       "even streamed, this fit would take %s on this node, where %s has %s; that "
                       "follows k times the columns%s (see 'parnmf plan')",
                       format_size(needed).text, here.limit.owner,
                       format_size(here.limit.bytes).text,
                       here.ranks > 1 ? " on each rank, so run fewer ranks with more threads" : "");
    return agree(comm, error);
}

sample_memory memory_for_sample(const dataset *data, const parnmf_options *options, bool streams) {
    MPI_Comm comm = data->block.comm;
    double held = (streams ? 0 : 2 * bytes_held(data)) + (data->borrowed ? 0 : bytes_held(data));
    return (sample_memory){*options, comm_size(comm),
                           bytes_for_a_rank(comm, options) -
                               all_reduce_double(comm, held, MPI_MAX)};
}

/* The light columns matter little, so the columns may take only a fifth of the room. Some of it is
 * left for the heap, which keeps part of what the search's trials have freed. */
bool sample_fits(const void *memory, sample_size size) {
    const sample_memory *m = memory;
    matrix_profile x =
        rough_profile(max64(size.rows, 1), size.cols, max64(size.entries, size.cols));
    double needed = estimate_job(&x, &m->options, m->ranks).peak_bytes - IDLE_PROCESS_BYTES;
    return needed <= (double)room_in(m->bytes) * (size.rows == 0 ? 0.2 : 0.85);
}

int ranks_for_fit(const row_block *block, const parnmf_options *options, double bytes) {
    node here = this_node(block->comm, options);
    double most = fmin(bytes, here.limit.bytes / here.ranks / 2);
    matrix_profile x = rough_profile_of(block);
    int needed = 1;
    while (needed < here.job_ranks && estimate_job(&x, options, needed).peak_bytes > most)
        needed++;
    return (int)all_reduce_int64(block->comm, needed, MPI_MAX);
}
