#pragma once

#include "base/integers.h"

#include <stdlib.h>

/* The most elements of `size` bytes that one MPI or HDF5 call may move: 1 GiB's worth, since
 * their counts are ints. Tests lower it with PARNMF_TRANSFER_LIMIT to exercise the splitting. */
static inline int64_t transfer_limit(size_t size) {
    int64_t limit = max64(1, (1 << 30) / (int64_t)size);
    const char *lower = getenv("PARNMF_TRANSFER_LIMIT");
    return lower ? min64(limit, max64(1, strtoll(lower, NULL, 10))) : limit;
}
