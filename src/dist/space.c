#include "dist/space.h"

#include "base/memory.h"
#include "sparse/packing.h"

#include <omp.h>
#include <string.h>

enum {
    CHUNKS_PER_THREAD = 6, /* spare chunks let the other threads cover for a slow one */
    LEAST_CHUNK_COST = 20000
};

/* A chunk's Gram matrix should be small beside its rows. */
static int chunk_limit(const factor_space *space, int64_t rows) {
    int threads = space->matrix->threads;
    int64_t per_thread = min64(CHUNKS_PER_THREAD, rows / (8 * (int64_t)space->stride * threads));
    return threads == 1 ? 1 : threads * (int)max64(per_thread, 1);
}

bool space_create(factor_space *space, const dist_matrix *matrix, int k, parnmf_error *error) {
    *space = (factor_space){matrix, kernels_select(matrix->precision, k, error), k};
    if (!space->kernels)
        return false;
    int stride = space->stride = kernels_stride(space->kernels, k);
    space->row_bytes = (size_t)stride * real_size(matrix->precision);
    const axis *w = &matrix->axes[PARNMF_W], *h = &matrix->axes[PARNMF_H];
    int64_t copies = max64(axis_copies(w), axis_copies(h));
    int64_t ghosts = max64(w->local - w->owned, h->local - h->owned);
    space->copies = allocate_zeroed(copies + 1, space->row_bytes, error);
    space->coefficients = allocate_zeroed(stride + 2, space->row_bytes, error);
    space->scratch_bytes = space->kernels->scratch_bytes(stride);
    space->scratch = allocate(matrix->threads, space->scratch_bytes, error);
    space->most_sums = round_up(1 + (int64_t)(PART_SUMS + stride) * stride, 16);
    space->most_chunks = chunk_limit(space, max64(w->local, h->local));
    space->chunk_sums =
        allocate((space->most_chunks + 1) * space->most_sums, sizeof(double), error);
    return exchange_create(&space->messages, (size_t)k * real_size(matrix->precision),
                           space->row_bytes, w->peers + h->peers, copies + ghosts, error) &&
           !failed(error);
}

void space_destroy(factor_space *space) {
    exchange_destroy(&space->messages);
    release(&space->copies);
    release(&space->coefficients);
    release(&space->scratch);
    release(&space->chunk_sums);
}

bool factor_create(dist_factor *factor, factor_space *space, parnmf_factor side, bool with_ghosts,
                   parnmf_error *error) {
    const axis *a = &space->matrix->axes[side];
    int64_t ghosts = with_ghosts ? a->local - a->owned : 0;
    *factor = (dist_factor){space, side, allocate(a->owned + ghosts, space->row_bytes, error), 1};
    if (factor->rows) /* messages leave out the padding */
        memset(factor_row(factor, a->owned), 0, (size_t)ghosts * space->row_bytes);
    return factor->rows != NULL;
}

void factor_destroy(dist_factor *factor) {
    release(&factor->rows);
}

double *space_totals(const factor_space *space, int64_t sum_count) {
    return memset(space->chunk_sums + space->most_chunks * space->most_sums, 0,
                  (size_t)sum_count * sizeof(double));
}

void space_run(const factor_space *space, const packed_rows *x, range rows, chunk_task task,
               const void *job, int64_t sum_count) {
    int64_t row_cost = 8 + space->stride / 2, cost = rows.count * row_cost;
    if (x)
        cost += x->offsets[range_end(rows)] - x->offsets[rows.first];
    int chunks = (int)min64(chunk_limit(space, rows.count), divide_up(cost, LEAST_CHUNK_COST));
#pragma omp parallel for num_threads(space->matrix->threads) schedule(dynamic) if (chunks > 1)
    for (int chunk = 0; chunk < chunks; chunk++) {
        range share = even_share(rows.count, chunks, chunk);
        share.first += rows.first;
        double *sums = space->chunk_sums + chunk * space->most_sums;
        memset(sums, 0, (size_t)sum_count * sizeof *sums);
        task(job, x ? share_by_cost(x->offsets, rows, row_cost, chunks, chunk) : share, sums,
             space->scratch + (size_t)omp_get_thread_num() * space->scratch_bytes);
    }
    double *totals = space->chunk_sums + space->most_chunks * space->most_sums;
    for (int chunk = 0; chunk < chunks; chunk++)
        for (int64_t i = 0; i < sum_count; i++)
            totals[i] += space->chunk_sums[chunk * space->most_sums + i];
}
