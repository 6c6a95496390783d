#pragma once

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

static inline int ascending_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Leaves the values in ascending order. NaN if there are none. */
static inline double sort_for_median(double *values, int64_t count) {
    qsort(values, (size_t)count, sizeof *values, ascending_doubles);
    return count > 0 ? (values[(count - 1) / 2] + values[count / 2]) / 2 : (double)NAN;
}
