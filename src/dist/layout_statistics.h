/* What the layout must know of X before it moves anything. */
#pragma once

#include "dist/grid.h"
#include "sparse/survey.h"

/* The rows, or the columns, that have entries. Empty ones take no part in a fit. */
typedef struct {
    int64_t count;
    int64_t *indices; /* in X, ascending */
    int64_t *offsets; /* count + 1 running sums of their entries */
} nonempty_list;

typedef struct {
    bool all_columns;      /* set beforehand: an empty column counts as having one entry */
    nonempty_list rows;    /* of this rank's block */
    nonempty_list columns; /* of all of X; the same on every rank */
    uint32_t *by_column;   /* its entries. This is all that an empty column costs. */
    double unit;           /* the power of two that brings the largest value near 1 */
} layout_statistics;

/* These are collective. */
bool layout_statistics_measure(const row_block *block, int threads, layout_statistics *statistics,
                               parnmf_error *error);
void measure_lengths(const row_block *block, const layout_statistics *statistics,
                     length_histogram histogram[2]);
grid_plan best_grid(const row_block *block, const layout_statistics *statistics);

void layout_statistics_free(layout_statistics *statistics);
