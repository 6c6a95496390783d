#include "dist/scatter.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "sparse/packing.h"

#include <string.h>

/* The outgoing entries are one packed matrix. A row of the block has a piece for each grid column,
 * each piece is a row of that matrix, and the pieces for one rank are consecutive. */
typedef struct {
    packed_rows x;
    int64_t *rank_offsets; /* the pieces, by rank */
    int64_t *row_indices;  /* of each piece, in X */
    int64_t *first_pieces; /* for each run, the piece of its first row for grid column 0 */
    const dist_matrix *matrix;
    const partition *partition;
    csr rows; /* the nonempty ones */
    column_routes routes;
} outbox;

static void outbox_free(outbox *out) {
    packed_free(&out->x);
    free(out->rank_offsets);
    free(out->row_indices);
    free(out->first_pieces);
}

static bool place_pieces(outbox *out, parnmf_error *error) {
    const partition *p = out->partition;
    int cols = out->matrix->grid_cols, ranks = out->matrix->grid_rows * cols;
    int64_t *offsets = out->rank_offsets = allocate_zeroed(ranks + 1, sizeof *offsets, error);
    out->first_pieces = allocate(p->count, sizeof(int64_t), error);
    if (failed(error))
        return false;
    for (int64_t r = 0; r < p->count; r++) {
        int64_t *group = offsets + (int64_t)p->runs[r].group * cols;
        out->first_pieces[r] = group[0];
        for (int c = 0; c < cols; c++)
            group[c] += p->runs[r].span.count;
    }
    int64_t pieces = sizes_to_offsets(offsets, ranks);
    for (int64_t r = 0; r < p->count; r++)
        out->first_pieces[r] += offsets[(int64_t)p->runs[r].group * cols];
    out->row_indices = allocate(pieces, sizeof(int64_t), error);
    return packed_begin(&out->x, out->matrix->precision, pieces, error) && !failed(error);
}

/* Some rows of a run. The piece of row rows.first + i for grid column c is first + i + c step. */
typedef struct {
    range rows;
    int64_t first, step;
} run_share;

static run_share share_of_run(const outbox *out, int64_t r, int thread) {
    const index_run *run = &out->partition->runs[r];
    const int64_t *group = out->rank_offsets + (int64_t)run->group * out->matrix->grid_cols;
    range rows = share_by_cost(out->rows.offsets, run->span, 4, out->matrix->threads, thread);
    return (run_share){rows, out->first_pieces[r] + rows.first - run->span.first,
                       group[1] - group[0]};
}

static void measure_pieces(const outbox *out, run_share share, const int64_t *row_indices) {
    const csr x = out->rows;
    const column_routes routes = out->routes;
    int groups = out->matrix->grid_cols;
    for (int c = 0; c < groups; c++)
        memcpy(out->row_indices + share.first + c * share.step, row_indices + share.rows.first,
               (size_t)share.rows.count * sizeof *row_indices);
    int64_t *lengths = out->x.offsets + share.first;
    for (int64_t row = share.rows.first; row < range_end(share.rows); row++, lengths++)
        if (groups == 1)
            *lengths = x.offsets[row + 1] - x.offsets[row];
        else
            for (int64_t p = x.offsets[row], end = x.offsets[row + 1]; p < end; p++)
                lengths[route_group(routes, csr_column(&x, p)) * share.step]++;
}

/* A share's pieces for one grid column are consecutive, so one cursor serves them all, and the loop
 * need not stop where a row ends. */
static void fill_pieces(const outbox *out, run_share share, int64_t *cursors) {
    const csr x = out->rows;
    const packed_rows pieces = out->x;
    const column_routes routes = out->routes;
    double scale = 1 / out->matrix->unit;
    int64_t first = x.offsets[share.rows.first], end = x.offsets[range_end(share.rows)];
    for (int c = 0; c < out->matrix->grid_cols; c++)
        cursors[c] = pieces.offsets[share.first + c * share.step];
    for (int64_t p = first, shift = cursors[0] - first; p < end; p++) {
        int64_t column = csr_column(&x, p);
        int64_t place = routes.group_bits == 0 ? p + shift : cursors[route_group(routes, column)]++;
        packed_set(&pieces, place, route_index(routes, column), csr_value(&x, p) * scale);
    }
}

static bool pack(outbox *out, const int64_t *row_indices, parnmf_error *error) {
    enum { APART = 16 }; /* keeps threads off each other's cache lines */
    int threads = out->matrix->threads;
    int64_t spacing = out->matrix->grid_cols + APART;
    SCOPED int64_t *cursors = allocate(threads * spacing, sizeof *cursors, error);
    if (!place_pieces(out, error))
        return false;
#pragma omp parallel for num_threads(threads)
    for (int t = 0; t < threads; t++)
        for (int64_t r = 0; r < out->partition->count; r++)
            measure_pieces(out, share_of_run(out, r, t), row_indices);
    if (!packed_allocate_entries(&out->x, error))
        return false;
#pragma omp parallel for num_threads(threads)
    for (int t = 0; t < threads; t++)
        for (int64_t r = 0; r < out->partition->count; r++)
            fill_pieces(out, share_of_run(out, r, t), cursors + t * spacing);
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

int64_t *scatter_entries(dist_matrix *matrix, row_block *block, bool consume,
                         const nonempty_list *rows, column_routes routes, parnmf_error *error) {
    MPI_Comm comm = matrix->comm;
    SCOPED_BY(partition_free) partition p = {0};
    SCOPED_BY(outbox_free)
    outbox out = {.matrix = matrix, .partition = &p, .rows = block->local, .routes = routes};
    out.rows.rows = rows->count;
    out.rows.offsets = rows->offsets;
    SCOPED int64_t *received = allocate(comm_size(comm) + 1, sizeof *received, error);
    if (partition_create(comm, rows, matrix->grid_rows, &p, error))
        pack(&out, rows->indices, error);
    if (!agree(comm, error))
        return NULL;
    if (consume)
        row_block_free(block);
    packed_rows *x = &matrix->axes[PARNMF_W].x;
    if (comm_size(comm) > 1)
        return send_rows(comm, &out.x, out.rank_offsets, x, error)
                   ? all_to_allv(comm, out.row_indices, out.rank_offsets, received, sizeof(int64_t),
                                 error)
                   : NULL;
    int64_t *row_indices = out.row_indices;
    *x = out.x;
    out.x = (packed_rows){0};
    out.row_indices = NULL;
    return row_indices;
}
