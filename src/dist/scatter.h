/* Moving X's entries from row blocks to their ranks on the grid. Rank r * C + c gets block (r, c).
 */
#pragma once

#include "dist/layout.h"
#include "dist/partition.h"

/* Where a column goes: its grid column, and its index there. */
typedef struct {
    int32_t group, index;
} column_route;

/* Collective. Fills matrix->axes[PARNMF_W].x with this rank's part of every row of its grid row, in
 * order. */
bool scatter_entries(dist_matrix *matrix, row_block *block, bool consume, const partition *rows,
                     const column_route *routes, parnmf_error *error);

/* Collective. Sends rows [rank_offsets[r], rank_offsets[r + 1]) to each rank r. */
bool send_rows(MPI_Comm comm, const packed_rows *out, const int64_t *rank_offsets, packed_rows *in,
               parnmf_error *error);
