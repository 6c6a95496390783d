#pragma once

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

/* NaN if there are no values. */
static inline double median_of_sorted(const double *sorted, int64_t count) {
    return count > 0 ? (sorted[(count - 1) / 2] + sorted[count / 2]) / 2 : (double)NAN;
}

static inline int ascending_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Leaves the values in ascending order. */
static inline double sort_for_median(double *values, int64_t count) {
    qsort(values, (size_t)count, sizeof *values, ascending_doubles);
    return median_of_sorted(values, count);
}
