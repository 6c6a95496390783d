/* Factors of one width over one matrix, and all the working memory that operations on them need.
 * It is taken beforehand, so that nothing inside an iteration can fail. */
#pragma once

#include "comm/exchange.h"
#include "dist/factor.h"
#include "dist/layout.h"
#include "kernels/kernels.h"

typedef struct {
    const dist_matrix *matrix;
    const kernel_table *kernels;
    int k, stride;
    size_t row_bytes;
    exchange messages;
    char *copies;       /* rows on their way to or from the peers' ghosts */
    char *coefficients; /* stride + 3 rows: a square and three vectors, for a kernel to read */
    /* With unknown cells, a row's linear system travels in place of its product. */
    exchange system_messages;
    char *systems_out, *systems_in;
    char *scratch; /* for each thread */
    size_t scratch_bytes;
    double *chunk_sums; /* for each chunk of rows, and then their total */
    int64_t most_sums;
    int most_chunks;
} factor_workspace;

struct dist_factor {
    factor_workspace *workspace;
    parnmf_factor side;
    char *rows;  /* by local index */
    double unit; /* factor_get_rows multiplies by this, and factor_set_rows divides */
};

/* These four do not communicate; the caller agrees on failure. A new factor's owned rows are
 * uninitialized. */
bool workspace_create(factor_workspace *workspace, const dist_matrix *matrix, int k,
                      parnmf_error *error);
void workspace_destroy(factor_workspace *workspace);
bool factor_create(dist_factor *factor, factor_workspace *workspace, parnmf_factor side,
                   bool with_ghosts, parnmf_error *error);
void factor_destroy(dist_factor *factor);

/* Zeroes the owned rows. */
void factor_clear(const dist_factor *factor);

/* Stores k doubles, times `scale`, as the row of a local index. */
void factor_store_row(const dist_factor *factor, int64_t place, const double *row, double scale);

/* Work on a range of local rows, which adds to `sums`. */
typedef void (*chunk_task)(const void *job, range rows, double *sums, void *scratch);

/* Runs a task on the threads, over chunks of equal cost: their entries in `x`, if that is given,
 * and their rows. The chunks' sums are added to workspace_totals in a fixed order, so the bits do
 * not depend on which thread took which. */
void workspace_run(const factor_workspace *workspace, const packed_rows *x, range rows,
                   chunk_task task, const void *job, int64_t sum_count);

/* Zeroes and returns the totals. */
double *workspace_totals(const factor_workspace *workspace, int64_t sum_count);

static inline const axis *factor_axis(const dist_factor *factor) {
    return &factor->workspace->matrix->axes[factor->side];
}

static inline char *factor_row(const dist_factor *factor, int64_t local_index) {
    return factor->rows + (size_t)local_index * factor->workspace->row_bytes;
}

/* Sees one owned row as k doubles, which it may change, with its global index. Another k
 * doubles after them are free for its use. Runs on any thread. */
typedef void (*row_visitor)(const void *context, int64_t index, double *row, double *sums);

/* Shows each owned row of `from` (zeros, if that is NULL) to the visitor, and stores what is left
 * in `to`, unless that is NULL. Only the first min(k, k') numbers pass between different widths.
 * With a sum_count, of at most 5 k, it is collective and returns the sums over all ranks. */
const double *factor_visit(const dist_factor *from, const dist_factor *to, row_visitor visitor,
                           const void *context, int64_t sum_count);
