/* The size of matrix files, without reading their entries. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t rows, cols, entries;
} stored_size;

/* Local. Of the sparse X of those shards that are .h5ad files. Any other counts as empty, and
 * what is wrong with it is left for its reader to say. */
stored_size stored_size_of(int count, char *const *paths);
