/* Factors to and from HDF5, through a bounded buffer on each rank. In memory a factor is always
 * runs of k numbers, one for each row of W or column of H. In a file, H is k x n. */
#pragma once

#include "dist/factor.h"
#include "io/hdf5/h5.h"

/* Where a factor's rows come from. The ranks' `own` ranges tile it. Every rank calls `get` equally
 * often, for successive ranges of its own that may be empty, so `get` may be collective. */
typedef struct {
    range own;
    bool (*get)(void *context, range rows, double *values, parnmf_error *error);
    void *context;
} factor_source;

/* Where they go, under the same rules. A NULL `put` drops them. */
typedef struct {
    range own;
    bool (*put)(void *context, range rows, const double *values, parnmf_error *error);
    void *context;
} factor_sink;

/* Rows that are in memory already. The source borrows this struct. */
typedef struct {
    parnmf_slab slab;
    int k;
} held_rows;

factor_source source_in_memory(held_rows *rows);
factor_source source_in_factor(MPI_Comm comm, dist_factor *factor);
factor_sink sink_in_factor(MPI_Comm comm, dist_factor *factor);

/* How a factor lies in a file. */
typedef struct {
    const char *name;
    int k;
    bool transposed;
    parnmf_precision precision; /* when writing */
    bool checked;               /* when reading: by factor_check_rows */
} stored_factor;

/* Collective. Both add to *checksum, unless it is NULL, a hash of the numbers and their places,
 * which is the same on every rank and for any number of them. It survives a round trip if the
 * stored precision holds the numbers exactly. */
bool factor_write(const h5_file *file, stored_factor form, factor_source source, uint64_t *checksum,
                  parnmf_error *error);
bool factor_read(const h5_file *file, stored_factor form, factor_sink sink, uint64_t *checksum,
                 parnmf_error *error);

/* Local. A range of a factor's rows, from an array that is transposed or not. */
bool factor_read_rows(const h5_array *array, bool transposed, range rows, double *values,
                      parnmf_error *error);

/* Local. Refuses, with its place, a value so read that is negative or not finite. */
bool factor_check_rows(const h5_array *array, bool transposed, range rows, const double *values,
                       parnmf_error *error);

/* The term of a checksum for `count` numbers that lie from position `first` on. */
uint64_t checksum_of(const double *values, int64_t first, int64_t count);
