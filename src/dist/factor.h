/* W, or H transposed: a row of k numbers for each row, or each column, of a dist_matrix. */
#pragma once

#include "base/integers.h"
#include "comm/factor_scan.h"
#include "dist/matrix.h"

typedef struct dist_factor dist_factor;

/* The W of a streamed X has no rows. */
int64_t factor_length(const dist_factor *factor);

/* Collective. Copy a range of rows, in the input's order, as runs of k doubles. Each rank names
 * its own range, which may be empty, so a factor can be streamed through a bounded buffer. Where
 * X has an empty row or column, the factor is zero, whatever is set. */
bool factor_get_rows(const dist_factor *factor, range rows, double *values, parnmf_error *error);
bool factor_set_rows(dist_factor *factor, range rows, const double *values, parnmf_error *error);

/* Collective. Copies a source, and then zeros if that is shorter. */
bool factor_fill(dist_factor *factor, factor_source source, parnmf_error *error);

/* The factor as a source of scans. */
factor_source source_in_factor(MPI_Comm comm, int k, dist_factor *factor);
factor_sink sink_in_factor(int k, dist_factor *factor);
