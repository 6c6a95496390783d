#pragma once

#include <stdint.h>

enum { HISTOGRAM_BINS = 256, HISTOGRAM_NUMBERS = 2 * HISTOGRAM_BINS };

/* A histogram of the lengths (non-zeros) of X's rows, or of its columns. Sums over ranks. */
typedef struct {
    double counts[HISTOGRAM_BINS];
    double entries[HISTOGRAM_BINS];
} length_histogram;

/* Exact for short lengths, then eight bins to an octave. */
int histogram_bin(int64_t length);
void histogram_add(length_histogram *histogram, int64_t length);
