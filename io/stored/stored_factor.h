/* Factors to and from HDF5, through a bounded buffer on each rank. A factor of which most rows are
 * empty is stored in compressed chunks. */
#pragma once

#include "comm/factor_scan.h"
#include "io/hdf5/h5.h"

/* How a factor lies in a file. */
typedef struct {
    const char *name;
    bool transposed;            /* as H is: k x n */
    parnmf_precision precision; /* when writing */
    bool checked;               /* when reading: apply factor_check_rows */
} stored_factor;

/* Collective. Unless `checksum` is NULL, both add to it a hash of the numbers and their positions,
 * which does not depend on the ranks. Reading gives the hash that writing gave, if the stored
 * precision holds the numbers exactly. With no `target.set`, reading only checks and hashes. */
bool factor_write(const h5_file *file, stored_factor form, factor_source source, uint64_t *checksum,
                  parnmf_error *error);
bool factor_read(const h5_file *file, stored_factor form, factor_sink target, uint64_t *checksum,
                 parnmf_error *error);

/* Local. A range of a factor's rows, from an array that is transposed or not. */
bool factor_read_rows(const h5_array *array, bool transposed, range rows, double *values,
                      parnmf_error *error);

/* Local. Refuses, with its place, a value of those rows that is negative or not finite. */
bool factor_check_rows(const h5_array *array, bool transposed, range rows, const double *values,
                       parnmf_error *error);

/* The term of a checksum for `count` numbers that lie from position `first` on. */
uint64_t checksum_of(const double *values, int64_t first, int64_t count);
