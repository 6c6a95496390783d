#include "dist/workspace.h"

#include "base/memory.h"
#include "sparse/packing.h"

#include <omp.h>
#include <string.h>

/* A chunk's cost is counted in entries of X. */
enum { CHUNKS_PER_THREAD = 6, LEAST_CHUNK_COST = 20000, LEAST_SPARE_CHUNK_COST = 150000 };

/* Spare chunks let the other threads cover for a slow one. A small job has none, so that its rows
 * stay in the same core's cache. And a chunk's Gram matrix should be small beside its rows. */
static int chunk_count(const factor_workspace *workspace, int64_t rows, int64_t cost) {
    int64_t threads = workspace->matrix->threads;
    int64_t most = min64(cost / LEAST_SPARE_CHUNK_COST, rows / (8 * (int64_t)workspace->stride));
    int64_t per_thread = threads == 1 ? 1 : min64(CHUNKS_PER_THREAD, most / threads);
    return (int)min64(threads * max64(per_thread, 1), divide_up(cost, LEAST_CHUNK_COST));
}

bool workspace_create(factor_workspace *workspace, const dist_matrix *matrix, int k,
                      parnmf_error *error) {
    const axis *w = &matrix->axes[PARNMF_W], *h = &matrix->axes[PARNMF_H];
    /* The dense product fills the widest vectors whatever k is. */
    int fills = w->x.dense && h->x.dense ? PARNMF_MAX_K : k;
    *workspace = (factor_workspace){matrix, kernels_select(matrix->precision, fills, error), k};
    if (!workspace->kernels)
        return false;
    int stride = workspace->stride = kernels_stride(workspace->kernels, k);
    workspace->row_bytes = (size_t)stride * real_size(matrix->precision);
    int64_t copies = max64(axis_copies(w), axis_copies(h));
    int64_t ghosts = max64(w->local - w->owned, h->local - h->owned);
    workspace->copies = allocate_zeroed(copies + 1, workspace->row_bytes, error);
    workspace->coefficients = allocate_zeroed(stride + 3, workspace->row_bytes, error);
    workspace->scratch_bytes = workspace->kernels->scratch_bytes(stride);
    workspace->scratch = allocate(matrix->threads, workspace->scratch_bytes, error);
    workspace->most_sums =
        round_up(1 + POSTERIOR_SUMS + (int64_t)(COMPONENT_SUMS + stride) * stride, 16);
    workspace->most_chunks = chunk_count(workspace, max64(w->local, h->local), INT64_MAX / 2);
    workspace->chunk_sums =
        allocate((workspace->most_chunks + 1) * workspace->most_sums, sizeof(double), error);
    if (matrix->missing) {
        size_t bytes = (size_t)system_size(k) * real_size(matrix->precision);
        workspace->systems_out = allocate(ghosts, bytes, error);
        workspace->systems_in = allocate(copies, bytes, error);
        exchange_create(&workspace->system_messages, bytes, bytes, w->peers + h->peers,
                        copies + ghosts, error);
    }
    return exchange_create(&workspace->messages, (size_t)k * real_size(matrix->precision),
                           workspace->row_bytes, w->peers + h->peers, copies + ghosts, error) &&
           !failed(error);
}

void workspace_destroy(factor_workspace *workspace) {
    exchange_destroy(&workspace->messages);
    exchange_destroy(&workspace->system_messages);
    release(&workspace->systems_out);
    release(&workspace->systems_in);
    release(&workspace->copies);
    release(&workspace->coefficients);
    release(&workspace->scratch);
    release(&workspace->chunk_sums);
}

bool factor_create(dist_factor *factor, factor_workspace *workspace, parnmf_factor side,
                   bool with_ghosts, parnmf_error *error) {
    const axis *a = &workspace->matrix->axes[side];
    int64_t ghosts = with_ghosts ? a->local - a->owned : 0;
    *factor =
        (dist_factor){workspace, side, allocate(a->owned + ghosts, workspace->row_bytes, error), 1};
    if (factor->rows) /* messages leave out the padding */
        memset(factor_row(factor, a->owned), 0, (size_t)ghosts * workspace->row_bytes);
    return factor->rows != NULL;
}

void factor_destroy(dist_factor *factor) {
    release(&factor->rows);
}

double *workspace_totals(const factor_workspace *workspace, int64_t sum_count) {
    return memset(workspace->chunk_sums + workspace->most_chunks * workspace->most_sums, 0,
                  (size_t)sum_count * sizeof(double));
}

/* Chunks of dense rows end where its blocks do, since a product computes whole tiles. */
static range chunk_rows(const packed_rows *x, range rows, int64_t row_cost, int chunks, int chunk) {
    if (x && !x->dense)
        return share_by_cost(x->offsets, rows, row_cost, chunks, chunk);
    int64_t block = x ? DENSE_ROWS : 1, skipped = rows.first / block;
    range blocks = even_share(divide_up(range_end(rows), block) - skipped, chunks, chunk);
    int64_t first = max64((skipped + blocks.first) * block, rows.first);
    int64_t end = min64((skipped + range_end(blocks)) * block, range_end(rows));
    return (range){min64(first, end), max64(end - first, 0)};
}

void workspace_run(const factor_workspace *workspace, const packed_rows *x, range rows,
                   chunk_task task, const void *job, int64_t sum_count) {
    int64_t row_cost = 16 + workspace->stride / 2, cost = rows.count * row_cost;
    if (x)
        cost += x->offsets[range_end(rows)] - x->offsets[rows.first];
    int chunks = (int)min64(chunk_count(workspace, rows.count, cost), workspace->most_chunks);
#pragma omp parallel for num_threads(workspace->matrix->threads) schedule(dynamic) if (chunks > 1)
    for (int chunk = 0; chunk < chunks; chunk++) {
        double *sums = workspace->chunk_sums + chunk * workspace->most_sums;
        memset(sums, 0, (size_t)sum_count * sizeof *sums);
        task(job, chunk_rows(x, rows, row_cost, chunks, chunk), sums,
             workspace->scratch + (size_t)omp_get_thread_num() * workspace->scratch_bytes);
    }
    double *totals = workspace->chunk_sums + workspace->most_chunks * workspace->most_sums;
    for (int chunk = 0; chunk < chunks; chunk++)
        for (int64_t i = 0; i < sum_count; i++)
            totals[i] += workspace->chunk_sums[chunk * workspace->most_sums + i];
}
