#include "dist/scatter.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "sparse/packing.h"

#include <string.h>

/* The outgoing entries are one packed matrix. Each row of the block is a row of it for each grid
 * column, and those that go to one rank are consecutive. */
typedef struct {
    packed_rows x;
    int64_t *rank_offsets; /* the rows of x, by rank */
    int64_t *first_piece;  /* for each row of the block, its row of x for grid column 0 */
    int32_t *piece_step;   /* and the distance from there to that for grid column 1 */
} outbox;

static void outbox_free(outbox *out) {
    packed_free(&out->x);
    free(out->rank_offsets);
    free(out->first_piece);
    free(out->piece_step);
}

static bool is_own_run(const row_block *block, const index_run *run) {
    return run->lines.first >= block->first_row &&
           run->lines.first < block->first_row + block->local.rows;
}

static bool place_pieces(outbox *out, const dist_matrix *matrix, const row_block *block,
                         const partition *deal, parnmf_error *error) {
    int cols = matrix->grid_cols, ranks = matrix->grid_rows * cols;
    int64_t *offsets = out->rank_offsets = allocate_zeroed(ranks + 1, sizeof *offsets, error);
    SCOPED int64_t *placed = allocate_zeroed(matrix->grid_rows, sizeof *placed, error);
    out->first_piece = allocate(block->local.rows, sizeof(int64_t), error);
    out->piece_step = allocate(block->local.rows, sizeof(int32_t), error);
    if (failed(error))
        return false;
    const index_run *end = deal->runs + deal->count;
    for (const index_run *run = deal->runs; run < end; run++)
        for (int c = 0; is_own_run(block, run) && c < cols; c++)
            offsets[run->group * cols + c] += run->lines.count;
    sizes_to_offsets(offsets, ranks);
    for (const index_run *run = deal->runs; run < end; run++) {
        const int64_t *group = offsets + run->group * cols;
        for (int64_t i = 0; is_own_run(block, run) && i < run->lines.count; i++) {
            int64_t row = run->lines.first - block->first_row + i;
            out->first_piece[row] = group[0] + placed[run->group]++;
            out->piece_step[row] = (int32_t)(group[1] - group[0]);
        }
    }
    return packed_begin(&out->x, matrix->precision, offsets[ranks], error);
}

static void measure_pieces(const outbox *out, const dist_matrix *matrix, csr x,
                           const column_route *routes) {
#pragma omp parallel for num_threads(matrix->threads) schedule(dynamic, 1024) firstprivate(x)
    for (int64_t row = 0; row < x.rows; row++) {
        int64_t *lengths = out->x.offsets + out->first_piece[row], step = out->piece_step[row];
        if (matrix->grid_cols == 1)
            *lengths = x.offsets[row + 1] - x.offsets[row];
        else
            for (int64_t p = x.offsets[row], end = x.offsets[row + 1]; p < end; p++)
                lengths[routes[csr_column(&x, p)].group * step]++;
    }
}

/* `cursors` has one for each grid column. */
static void fill_pieces(const outbox *out, const dist_matrix *matrix, csr x, range rows,
                        const column_route *routes, int64_t *cursors) {
    const packed_rows pieces = out->x;
    double scale = 1 / matrix->unit;
    int groups = matrix->grid_cols;
    for (int64_t row = rows.first; row < range_end(rows); row++) {
        const int64_t *starts = pieces.offsets + out->first_piece[row];
        for (int64_t c = 0; c < groups; c++)
            cursors[c] = starts[c * out->piece_step[row]];
        for (int64_t p = x.offsets[row], end = x.offsets[row + 1], next = *starts; p < end; p++) {
            column_route route = routes[csr_column(&x, p)];
            packed_set(&pieces, groups == 1 ? next++ : cursors[route.group]++,
                       (uint32_t)route.index, csr_value(&x, p) * scale);
        }
    }
}

static bool pack(outbox *out, const dist_matrix *matrix, const row_block *block,
                 const partition *deal, const column_route *routes, parnmf_error *error) {
    enum { APART = 16 }; /* keeps threads off each other's cache lines */
    int threads = matrix->threads;
    int64_t spacing = matrix->grid_cols + APART;
    SCOPED int64_t *cursors = allocate(threads * spacing, sizeof *cursors, error);
    if (!place_pieces(out, matrix, block, deal, error))
        return false;
    measure_pieces(out, matrix, block->local, routes);
    if (!packed_allocate_entries(&out->x, error))
        return false;
    range all = {0, block->local.rows};
#pragma omp parallel for num_threads(threads)
    for (int t = 0; t < threads; t++)
        fill_pieces(out, matrix, block->local,
                    share_by_cost(block->local.offsets, all, 4, threads, t), routes,
                    cursors + t * spacing);
    return true;
}

bool send_rows(MPI_Comm comm, const packed_rows *out, const int64_t *rank_offsets, packed_rows *in,
               parnmf_error *error) {
    int ranks = comm_size(comm);
    SCOPED int64_t *sent = allocate(ranks + 1, sizeof *sent, error);
    SCOPED int64_t *got = allocate(ranks + 1, sizeof *got, error);
    SCOPED int64_t *lengths = allocate(out->rows, sizeof *lengths, error);
    for (int64_t i = 0; lengths && i < out->rows; i++)
        lengths[i] = packed_length(out, i);
    SCOPED int64_t *received =
        all_to_allv(comm, lengths, rank_offsets, got, sizeof *lengths, error);
    if (!received)
        return false;
    if (packed_begin(in, out->precision, got[ranks], error)) {
        memcpy(in->offsets, received, (size_t)in->rows * sizeof *received);
        packed_allocate_entries(in, error);
    }
    if (!agree(comm, error))
        return false;
    for (int r = 0; r <= ranks; r++) {
        sent[r] = out->offsets[rank_offsets[r]];
        got[r] = in->offsets[got[r]];
    }
    all_to_all(comm, out->entries, sent, in->entries, got, entry_size(in->precision));
    return true;
}

bool scatter_entries(dist_matrix *matrix, row_block *block, bool consume, const partition *rows,
                     const column_route *routes, parnmf_error *error) {
    SCOPED_BY(outbox_free) outbox out = {0};
    pack(&out, matrix, block, rows, routes, error);
    if (!agree(matrix->comm, error))
        return false;
    if (consume)
        row_block_free(block);
    packed_rows *x = &matrix->axes[PARNMF_W].x;
    if (comm_size(matrix->comm) > 1)
        return send_rows(matrix->comm, &out.x, out.rank_offsets, x, error);
    *x = out.x;
    out.x = (packed_rows){0};
    return true;
}
