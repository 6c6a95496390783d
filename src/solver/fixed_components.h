/* A model's components as one rank needs them to solve its rows: the columns of H that those rows
 * touch, and sums over all of H. */
#pragma once

#include "kernels/kernels.h"
#include "sparse/row_block.h"

typedef struct {
    MPI_Comm comm;
    const parnmf_parts *components;
    const kernel_table *kernels;
    int k, stride, threads;
    size_t row_bytes;
    double *component_scales; /* powers of two, all 1 for a stored model */
    double *component_sums,
        *gram;       /* of H, each component times its scale; the Gram matrix is stride wide */
    int32_t *labels; /* for each column that an entry has, its row of `rows`; NULL on one rank */
    char *rows;
    char *scratch; /* for each thread */
} fixed_components;

/* Collective. Reads the options precision and threads. */
bool fixed_components_fetch(fixed_components *fixed, const row_block *x,
                            const parnmf_parts *components, const parnmf_options *options,
                            parnmf_error *error);
void fixed_components_free(fixed_components *fixed);

/* Collective. Turns a stride x stride matrix into its k x k sum over the ranks, in place. */
void fixed_components_sum_gram(const fixed_components *fixed, double *gram);

/* The calling thread's. */
void *fixed_components_scratch(const fixed_components *fixed);
