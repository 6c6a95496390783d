/* A stratified sample: one row, drawn at random, from each full run of `stride` rows. It is spread
 * evenly over a sorted corpus, and any rank can tell who is in it. */
#pragma once

#include "base/random.h"

#include <stdbool.h>

typedef struct {
    int64_t stride, count;
    uint64_t key;
} row_sample;

static inline row_sample row_sample_every(int64_t stride, int64_t rows, uint64_t key) {
    return (row_sample){stride, rows / stride, key};
}

/* If so, its place in the sample is row / stride. */
static inline bool row_is_sampled(const row_sample *sample, int64_t row) {
    int64_t place = row / sample->stride;
    return place < sample->count && random_key(sample->key, place) % (uint64_t)sample->stride ==
                                        (uint64_t)(row % sample->stride);
}
