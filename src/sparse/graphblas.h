/* SuiteSparse:GraphBLAS, which does sparse algebra outside the iteration. Its matrices take 16
 * bytes an entry, twice a csr's, so large ones go through it in runs of rows. */
#pragma once

#include "base/integers.h"
#include "sparse/csr.h"

#include <GraphBLAS.h>

/* Call before any other use, from the main thread, as often as you like. GraphBLAS then uses up to
 * `threads` threads, and never compiles or writes anything. */
bool graphblas_start(int threads, parnmf_error *error);

/* Checks what a GraphBLAS call returned. */
bool graphblas_ok(GrB_Info info, parnmf_error *error);

/* A new GrB_FP64 matrix with a copy of some rows of a canonical matrix. Release it with
 * SCOPED_BY(GrB_Matrix_free) on a handle that starts as NULL. */
bool graphblas_from_csr(const csr *matrix, range rows, GrB_Matrix *copy, parnmf_error *error);

/* Moves the entries of a GrB_FP64 matrix, which is left empty, into a new matrix of doubles with
 * sorted rows. Stored zeros stay. */
bool graphblas_to_csr(GrB_Matrix matrix, csr *moved, parnmf_error *error);

/* The longest run of rows from `first` with at most `entries` entries, but at least one row. */
range graphblas_run_of_rows(const csr *matrix, int64_t first, int64_t entries);
