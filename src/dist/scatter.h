/* Moving the entries of X from row blocks to the grid. Rank r C + c gets block (r, c). */
#pragma once

#include "dist/layout.h"
#include "dist/partition.h"

/* Where each column of X goes, in 32 bits: its index within its grid column, above the bits that
 * name that grid column. */
typedef struct {
    uint32_t *by_column;
    int group_bits;
} column_routes;

static inline int64_t route_group(column_routes routes, int64_t column) {
    return routes.by_column[column] & ((1U << routes.group_bits) - 1);
}

static inline uint32_t route_index(column_routes routes, int64_t column) {
    return routes.by_column[column] >> routes.group_bits;
}

/* Collective. Fills matrix->axes[PARNMF_W].x with this rank's part of each nonempty row of its grid
 * row. Returns those rows' indices in X, which ascend, in a new array; NULL on failure. */
int64_t *scatter_entries(dist_matrix *matrix, row_block *block, bool consume,
                         const nonempty_list *rows, column_routes routes, parnmf_error *error);

/* Collective. Sends rows [rank_offsets[r], rank_offsets[r + 1]) to each rank r. */
bool send_rows(MPI_Comm comm, const packed_rows *out, const int64_t *rank_offsets, packed_rows *in,
               parnmf_error *error);
