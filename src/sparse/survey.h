/* What one pass tells of X: all that a sample is drawn by, and that a fit must know of rows that it
 * does not hold. Values are in `unit`, and an entry's mass is its value to the power `degree`,
 * which is how it weighs in the loss. */
#pragma once

#include "sparse/row_block.h"

/* {0} may be freed. */
typedef struct {
    int degree;  /* 1 or 2 */
    double unit; /* the power of two that brings the largest value near 1 */
    double sum, squares;
    double divergence; /* of degree 1: the KL divergence from the best model of rank one */
    int64_t filled_rows, filled_columns;
    double *masses; /* of each column, over all ranks; positive if it has an entry */
    bool *touched;  /* whether this rank's rows have each column */
} row_survey;

/* Collective. */
bool survey_rows(const row_block *x, int degree, int threads, row_survey *survey,
                 parnmf_error *error);
void survey_free(row_survey *survey);

/* The power of two at or just below a positive value. Its inverse is finite too. */
double unit_for(double value);
