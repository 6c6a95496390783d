/* Whether a fit will fit in memory, asked before it takes any. The checks are collective. They
 * refuse a fit that needs more than a node, its cgroup, its Slurm job or `memory` allows, and name
 * the ranks that would do. options->threads must be the true number. */
#pragma once

#include "sparse/sample.h"
#include "workflow/job.h"

/* Without that, a fit that is too large is refused. */
static inline bool can_stream(const parnmf_options *options) {
    return !options->missing && !options->svd_bound;
}

/* For a task that holds two copies of `width` numbers for each row, unless it streams. */
memory_room room_for_reading(MPI_Comm comm, const parnmf_options *options, int width,
                             const char *folder);

/* The same for a fit, which has no room unless it can stream. */
memory_room room_for_fitting(MPI_Comm comm, const parnmf_options *options, const char *folder);

/* For a row_block that is streamed. */
int64_t step_entries_for(MPI_Comm comm, const parnmf_options *options);

typedef struct {
    MPI_Comm comm;
    const parnmf_options *options;
} planned_fit;

/* A reader's check_size, over a planned_fit: refuses files whose entries alone are too many. */
bool check_reading_memory(stored_size size, void *planned, parnmf_error *error);

/* Between reading X and laying it out, in each of so many groups of its ranks. */
bool check_fit_memory(const row_block *block, int groups, const parnmf_options *options,
                      parnmf_error *error);

/* Always false: the same refusal, of rows that need not be in memory. */
bool refuse_as_too_large(const row_block *block, const parnmf_options *options,
                         parnmf_error *error);

/* As check_fit_memory, but if only the search for a better optimum lacks memory, and `refine` is
 * auto, this turns the search off and says so. */
bool suit_search_to_memory(const parnmf_job *job, const row_block *block, int groups,
                           parnmf_options *options, parnmf_error *error);

/* Sets the step of a dataset that is to be streamed, and refuses if even the least is too much. */
bool suit_step_to_memory(dataset *data, int64_t filled_cols, const parnmf_options *options,
                         parnmf_error *error);

/* What a sample's fit may take on each rank, beside a dataset that is streamed or laid out. */
typedef struct {
    parnmf_options options;
    int ranks;
    double bytes;
} sample_memory;

sample_memory memory_for_sample(const dataset *data, const parnmf_options *options, bool streams);

/* Local. The `fits` of a sample_request, over a sample_memory. */
bool sample_fits(const void *memory, sample_size size);

/* Collective. How many of the block's ranks a fit needs so that each stays within `bytes`, and
 * within half its share of its node; at most all of them. The options name no grid. */
int ranks_for_fit(const row_block *block, const parnmf_options *options, double bytes);
