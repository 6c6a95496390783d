/* SuiteSparse:GraphBLAS, which does sparse algebra outside the iteration. Its matrices take 16
 * bytes an entry, twice a csr's, so large ones go through it in runs of rows. */
#pragma once

#include "base/integers.h"
#include "sparse/csr.h"

#include <GraphBLAS.h>

/* A stretch of calls from one thread. Each call that computes takes one of these descriptors, which
 * limit its threads without a change to GraphBLAS's settings for the process. */
typedef struct {
    GrB_Descriptor plain;
    GrB_Descriptor masked_dot; /* as GrB_DESC_ST1: a structural mask, and B transposed */
    void *context;             /* from version 8, this holds the limit instead */
} graphblas_scope;

/* Starts GraphBLAS, unless the host has. The scope begins as {0}, and is SCOPED_BY(graphblas_end).
 */
bool graphblas_begin(graphblas_scope *scope, int threads, parnmf_error *error);
void graphblas_end(graphblas_scope *scope);

/* Checks what a GraphBLAS call returned. */
bool graphblas_ok(GrB_Info info, parnmf_error *error);

/* A new GrB_FP64 matrix with a copy of some rows of a canonical matrix. Release it with
 * SCOPED_BY(GrB_Matrix_free) on a handle that starts as NULL. */
bool graphblas_from_csr(const csr *matrix, range rows, GrB_Matrix *copy, parnmf_error *error);

/* The longest run of rows from `first` with at most `entries` entries, but at least one row. */
range graphblas_run_of_rows(const csr *matrix, int64_t first, int64_t entries);
