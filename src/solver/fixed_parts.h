/* A model's parts as one rank needs them to solve its rows: the columns of H that those rows touch,
 * and sums over all of H. */
#pragma once

#include "dist/row_block.h"
#include "kernels/kernels.h"

typedef struct {
    MPI_Comm comm;
    const parnmf_parts *parts;
    const kernel_table *kernels;
    int k, stride, threads;
    size_t row_bytes;
    double *part_scales;      /* powers of two, all 1 for a stored model */
    double *part_sums, *gram; /* of H, each part times its scale; the Gram matrix is stride wide */
    int32_t *labels;          /* for each column that an entry has, its row of `rows` */
    char *rows;
    char *scratch; /* for each thread */
} fixed_parts;

/* Collective. Reads the options precision and threads. */
bool fixed_parts_fetch(fixed_parts *fixed, const row_block *x, const parnmf_parts *parts,
                       const parnmf_options *options, parnmf_error *error);
void fixed_parts_free(fixed_parts *fixed);

/* The calling thread's. */
void *fixed_parts_scratch(const fixed_parts *fixed);
