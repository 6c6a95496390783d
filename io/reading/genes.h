/* Variable genes and unit variance, as in cNMF (Kotliar and others, 2019). */
#pragma once

#include "sparse/columns.h"

/* Each gene's sums over the cells that have been added. A gene's share of a cell's total stands for
 * cNMF's transcripts per million, whose factor changes no result. {0} is empty. */
typedef struct {
    double *shares, *squared_shares;
    long double *squared_counts; /* in some units they would overflow a double */
} gene_sums;

bool gene_sums_add(gene_sums *sums, const csr *cells, parnmf_error *error);
void gene_sums_free(gene_sums *sums);

/* Collective, in place. */
void gene_sums_share(MPI_Comm comm, gene_sums *sums, int64_t genes);

/* These two take the sums and the counts of all ranks. */

/* A new array that says how many times more each gene varies than is usual at its mean. Only those
 * whose target is not DROPPED are compared. */
double *gene_overdispersions(const gene_sums *sums, const column_counts *counts,
                             const int64_t *targets, parnmf_error *error);

/* 1 / the standard deviation of a gene's counts. */
double unit_variance_weight(const gene_sums *sums, const column_counts *counts, int64_t gene);

/* Multiplies each column by its positive factor, in double. */
bool scale_genes(csr *cells, const double *factors, int threads, parnmf_error *error);
