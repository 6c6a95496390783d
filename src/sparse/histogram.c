#include "sparse/histogram.h"

#include "base/integers.h"

int histogram_bin(int64_t length) {
    enum { EXACT_BITS = 5, EXACT = 1 << EXACT_BITS, STEP_BITS = 3, STEPS = 1 << STEP_BITS };
    if (length < EXACT)
        return (int)length;
    int octave = 63 - __builtin_clzll((uint64_t)length);
    int64_t step = (length >> (octave - STEP_BITS)) - STEPS;
    return (int)min64(EXACT + (octave - EXACT_BITS) * STEPS + step, HISTOGRAM_BINS - 1);
}

void histogram_add(length_histogram *histogram, int64_t length) {
    int bin = histogram_bin(length);
    histogram->counts[bin]++;
    histogram->entries[bin] += (double)length;
}
