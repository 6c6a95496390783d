/* A sparse matrix as scipy lays it out, in three arrays, as h5ad, 10x and npz files all hold it. */
#pragma once

#include "io/reading/number_array.h"
#include "io/reading/reader.h"

typedef struct {
    bool by_column; /* CSC */
    number_array indptr, indices, data;
    bool concurrent; /* `indices` and `data` may be read on two threads at once */
} compressed_arrays;

/* Collective, and begins by agreeing. Each rank reads a run of rows (or columns), balanced by their
 * entries, and adds it to the shard, whose shape must be set. */
bool read_compressed_arrays(shard *s, const compressed_arrays *arrays, parnmf_error *error);

/* Local. Reads part of `indices` and `data` as the entries of `matrix`, which has room for them in
 * single precision. Unless `rows` is NULL, it takes the same part of `indptr`, which for COO is
 * each entry's row. */
bool read_entries(const compressed_arrays *arrays, range part, int threads, csr *matrix,
                  int64_t *rows, parnmf_error *error);

/* Local. Checks that `indices` holds integers, and is as long as `data`. */
bool check_index_array(const shard *s, const number_array *indices, const number_array *data,
                       parnmf_error *error);
