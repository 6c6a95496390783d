/* Small integer arithmetic on counts and ranges. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t first, count;
} range;

static inline int64_t min64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t count, int64_t divisor) {
    return (count + divisor - 1) / divisor;
}

static inline int64_t round_up(int64_t count, int64_t multiple) {
    return divide_up(count, multiple) * multiple;
}

static inline int64_t range_end(range r) {
    return r.first + r.count;
}

/* Share `index` of `total` items cut into `shares` nearly equal runs. */
static inline range even_share(int64_t total, int64_t shares, int64_t index) {
    int64_t base = total / shares, extra = total % shares;
    return (range){index * base + min64(index, extra), base + (index < extra)};
}

/* The first position in an ascending array whose value is `value` or more. */
static inline int64_t lower_bound(const int64_t *ascending, int64_t count, int64_t value) {
    int64_t low = 0;
    while (low < count) {
        int64_t middle = low + (count - low) / 2;
        if (ascending[middle] < value)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Turns `count` sizes into count + 1 offsets, in place, and returns the total. */
static inline int64_t sizes_to_offsets(int64_t *sizes, int64_t count) {
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t size = sizes[i];
        sizes[i] = total;
        total += size;
    }
    return sizes[count] = total;
}
