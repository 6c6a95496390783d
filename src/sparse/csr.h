/* A local matrix in compressed rows. Its arrays are 32 bits wide where that loses nothing, since
 * they are most of a job's memory; exactly one of each pair is set. {0} may be freed. */
#pragma once

#include "base/error.h"

typedef struct {
    int64_t rows, cols;
    int64_t *offsets; /* rows + 1 */
    int32_t *columns32;
    int64_t *columns64;
    float *values32;
    double *values64;

    /* Unless this is NONE, zeros are stored, and mean the opposite of a cell that is not:
     *     ABSENT  a stored zero is known, and a cell that is not stored is unknown
     *     NAN     a stored zero is unknown, and a cell that is not stored is a known zero
     * So sums over the entries are sums over the known cells, either way. */
    parnmf_missing missing;
} csr;

/* Uninitialized but for offsets[0]. Columns are 64 bits wide only if `cols` needs it. */
bool csr_allocate(csr *matrix, int64_t rows, int64_t cols, int64_t entries,
                  parnmf_precision precision, parnmf_error *error);
void csr_free(csr *matrix);

/* With the widths that csr_allocate gives. `copy` may be `matrix`, whose arrays are not freed. */
bool csr_copy(const csr *matrix, parnmf_precision precision, int threads, csr *copy,
              parnmf_error *error);

/* True if each row's columns are in range and strictly ascend, and no entry is zero. */
bool csr_is_canonical(const csr *matrix, int threads);

/* True if it is canonical and every value is finite and positive. */
bool csr_is_clean(const csr *matrix, int threads);

/* Sorts each row, sums duplicates and drops zeros that have no meaning, in place. Under ABSENT it
 * takes the duplicates' mean. Values widen to 64 bits if a sum needs it. */
bool csr_canonicalize(csr *matrix, int threads, parnmf_error *error);

static inline int64_t csr_entries(const csr *matrix) {
    return matrix->offsets[matrix->rows];
}

static inline parnmf_precision csr_precision(const csr *matrix) {
    return matrix->values32 ? PARNMF_SINGLE : PARNMF_DOUBLE;
}

static inline int64_t csr_column(const csr *matrix, int64_t entry) {
    return matrix->columns32 ? matrix->columns32[entry] : matrix->columns64[entry];
}

static inline double csr_value(const csr *matrix, int64_t entry) {
    return matrix->values32 ? (double)matrix->values32[entry] : matrix->values64[entry];
}

static inline void csr_set(const csr *matrix, int64_t entry, int64_t column, double value) {
    if (matrix->columns32)
        matrix->columns32[entry] = (int32_t)column;
    else
        matrix->columns64[entry] = column;
    if (matrix->values32)
        matrix->values32[entry] = (float)value;
    else
        matrix->values64[entry] = value;
}
