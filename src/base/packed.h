/* Sparse rows as the kernels read them: each entry is a local index beside its value, in the
 * working precision, so that a product follows one stream. {0} may be freed. */
#pragma once

#include "base/error.h"

#include <float.h>
#include <stddef.h>

typedef struct {
    uint32_t index;
    float value;
} single_entry;

typedef struct __attribute__((packed, aligned(4))) {
    uint32_t index;
    double value;
} double_entry;

/* Kernels look this far ahead to prefetch, so that many zeroed entries follow the last. */
enum { ENTRY_LOOKAHEAD = 32 };

typedef struct {
    parnmf_precision precision;
    int64_t rows;
    int64_t *offsets; /* rows + 1 */
    void *entries;
    void *dense; /* if the rows are mostly full, all their values again, by dense_place; or NULL */
    int64_t dense_cols;
} packed_rows;

/* Dense values go in blocks of this many rows, by column within a block. Zeros fill the last. */
enum { DENSE_ROWS = 48 };

static inline int64_t dense_place(const packed_rows *x, int64_t row, int64_t column) {
    return (row / DENSE_ROWS * x->dense_cols + column) * DENSE_ROWS + row % DENSE_ROWS;
}

static inline size_t real_size(parnmf_precision precision) {
    return precision == PARNMF_SINGLE ? sizeof(float) : sizeof(double);
}

static inline double precision_epsilon(parnmf_precision precision) {
    return precision == PARNMF_SINGLE ? (double)FLT_EPSILON : DBL_EPSILON;
}

static inline size_t entry_size(parnmf_precision precision) {
    return precision == PARNMF_SINGLE ? sizeof(single_entry) : sizeof(double_entry);
}

static inline int64_t packed_length(const packed_rows *x, int64_t row) {
    return x->offsets[row + 1] - x->offsets[row];
}

static inline uint32_t packed_index(const packed_rows *x, int64_t p) {
    return x->precision == PARNMF_SINGLE ? ((const single_entry *)x->entries)[p].index
                                         : ((const double_entry *)x->entries)[p].index;
}

static inline double packed_value(const packed_rows *x, int64_t p) {
    return x->precision == PARNMF_SINGLE ? (double)((const single_entry *)x->entries)[p].value
                                         : ((const double_entry *)x->entries)[p].value;
}

static inline void packed_set(const packed_rows *x, int64_t p, uint32_t index, double value) {
    if (x->precision == PARNMF_SINGLE)
        ((single_entry *)x->entries)[p] = (single_entry){index, (float)value};
    else
        ((double_entry *)x->entries)[p] = (double_entry){index, value};
}
