/* Building and rearranging packed rows. */
#pragma once

#include "base/integers.h"
#include "base/packed.h"

/* Allocates rows + 1 zeroed offsets, for the caller to fill with the rows' lengths. */
bool packed_begin(packed_rows *x, parnmf_precision precision, int64_t rows, parnmf_error *error);

/* Turns those lengths into offsets and allocates the entries. */
bool packed_allocate_entries(packed_rows *x, parnmf_error *error);

/* Both steps, for rows as long as those that `offsets` describes. */
bool packed_allocate_like(packed_rows *x, parnmf_precision precision, int64_t rows,
                          const int64_t *offsets, parnmf_error *error);

void packed_free(packed_rows *x);

/* Share `index` of `rows`, cut into `shares` runs of equal cost. A row costs its entries plus
 * `row_cost`. */
range share_by_cost(const int64_t *offsets, range rows, int64_t row_cost, int shares, int index);

/* A copy with the square root of each value. */
bool packed_root(const packed_rows *x, int threads, packed_rows *root, parnmf_error *error);

/* The length of the dense copy that such a matrix gets, or 0 if it is too sparse for one. */
int64_t packed_dense_cells(int64_t rows, int64_t cols, int64_t entries);

/* Gives `x` that copy. Its entries must not change afterwards. */
bool packed_add_dense(packed_rows *x, const packed_rows *transposed, int threads,
                      parnmf_error *error);

/* Replaces each index i with labels[i]. */
void packed_relabel(const packed_rows *x, const int32_t *labels, int threads);

/* Row i becomes row labels[i] of `rows`. Empty rows may be dropped with the label -1. */
bool packed_reorder(packed_rows *x, const int32_t *labels, int64_t rows, int threads,
                    parnmf_error *error);

/* The indices of each new row ascend. */
bool packed_transpose(const packed_rows *x, int64_t cols, int threads, packed_rows *transposed,
                      parnmf_error *error);
