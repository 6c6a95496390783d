/* Marker scores, as in cNMF: how strongly each gene goes with each component. */
#pragma once

#include "comm/factor_scan.h"
#include "sparse/csr.h"

/* Collective. The coefficients of a regression of each gene on W, as a new array with k for each
 * gene, on every rank. `counts` has this rank's cells, and the ranks' cells follow each other. */
double *marker_scores(const csr *counts, factor_source w, int threads, parnmf_error *error);
