#include "cli/memory_check.h"

#include "base/memory.h"
#include "base/memory_limit.h"
#include "cli/job_estimate.h"
#include "comm/collective.h"
#include "dist/survey.h"

#include "solver/solver.h"
#include <math.h>

static int ranks_on_node(MPI_Comm comm) {
    SCOPED_BY(comm_free) MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    return comm_size(node);
}

/* Lines all of the mean length touch the most ranks, so this can only overstate the memory. */
static length_census even_lengths(int64_t lines, int64_t entries) {
    length_census census = {0};
    int bin = census_bin(divide_up(entries, max64(lines, 1)));
    census.lines[bin] = (double)lines;
    census.entries[bin] = (double)entries;
    return census;
}

static matrix_profile rough_profile(const row_block *x) {
    return (matrix_profile){x->rows,
                            x->cols,
                            x->entries,
                            {even_lengths(x->rows, x->entries), even_lengths(x->cols, x->entries)},
                            all_reduce_int64(x->comm, csr_precision(&x->local), MPI_MAX)};
}

static bool refuse(const matrix_profile *x, const parnmf_options *options, int neighbours,
                   double node_needs, memory_limit limit, parnmf_error *error) {
    int nodes = fewest_nodes(x, options, neighbours, limit.bytes);
    SCOPED char *remedy =
        nodes ? format_text(error, "it needs %d ranks, %d on each of %d such nodes",
                            nodes * neighbours, neighbours, nodes)
              : format_text(error, "no number of such nodes will do: give each rank more memory");
    return fail(error, PARNMF_NO_MEMORY,
                "this fit would take %s on this node, where %s has %s; %s (see 'parnmf plan')",
                format_size(node_needs).text, limit.owner, format_size(limit.bytes).text,
                remedy ? remedy : "");
}

bool check_fit_memory(const row_block *block, const parnmf_options *options, parnmf_error *error) {
    if (!solver_check_k(options->k, block->rows, block->cols, error))
        return false;
    int ranks = comm_size(block->comm), neighbours = ranks_on_node(block->comm);
    memory_limit limit = node_memory_limit();
    matrix_profile x = rough_profile(block);
    bool doubtful = neighbours * estimate_job(&x, options, ranks).peak_bytes > limit.bytes;
    if (!all_reduce_int64(block->comm, doubtful, MPI_MAX))
        return true;

    SCOPED_BY(survey_free) matrix_survey survey = {0};
    if (!survey_matrix(block, options->threads, &survey, error))
        return false;
    survey_lengths(block, &survey, x.lengths);
    double node_needs = neighbours * estimate_job(&x, options, ranks).peak_bytes;
    if (node_needs > limit.bytes)
        refuse(&x, options, neighbours, node_needs, limit, error);
    return agree(block->comm, error);
}

int ranks_for_fit(const row_block *block, const parnmf_options *options, double bytes) {
    int ranks = comm_size(block->comm), needed = 1;
    double share = node_memory_limit().bytes / ranks_on_node(block->comm);
    matrix_profile x = rough_profile(block);
    while (needed < ranks && estimate_job(&x, options, needed).peak_bytes > fmin(bytes, share / 2))
        needed++;
    return (int)all_reduce_int64(block->comm, needed, MPI_MAX);
}
