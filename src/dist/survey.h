/* What the layout must know of X before it moves anything. */
#pragma once

#include "dist/grid.h"

typedef struct {
    int64_t *column_offsets; /* as if X were stored by columns; the same on every rank */
    double unit;             /* the power of two that brings the largest value near 1 */
} matrix_survey;

/* These are collective. */
bool survey_matrix(const row_block *block, int threads, matrix_survey *survey, parnmf_error *error);
void survey_lengths(const row_block *block, const matrix_survey *survey, length_census census[2]);
grid_plan survey_best_grid(const row_block *block, const matrix_survey *survey);

void survey_free(matrix_survey *survey);

/* The power of two at or just below a positive value. Its inverse is finite too. */
double unit_for(double value);
