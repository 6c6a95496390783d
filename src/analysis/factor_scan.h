/* A pass over a stored factor in bounded memory, shared among the ranks:
 *
 *     SCOPED_BY(scan_close) factor_scan scan = scan_open(source, PARNMF_W, error);
 *     while (scan_next(&scan, error))
 *         use scan.rows and scan.values
 *
 * In each round the ranks take consecutive runs of rows, in rank order; a run may be empty. */
#pragma once

#include "base/error.h"
#include "base/integers.h"

typedef struct {
    MPI_Comm comm;
    int k;
    int64_t length[2]; /* by parnmf_factor: rows of W, and columns of H */
    /* Gives runs of k numbers. All ranks call it together, each for its own rows. */
    bool (*read)(void *file, parnmf_factor which, range rows, double *values, parnmf_error *error);
    void *file;
} scan_source;

typedef struct {
    const scan_source *source;
    parnmf_factor which;
    int64_t run, done; /* rows that a rank takes in a round, and that all have taken */
    range rows;
    double *values;
} factor_scan;

factor_scan scan_open(const scan_source *source, parnmf_factor which, parnmf_error *error);

/* Collective, and agrees on failures, the caller's included. False at the end or on a failure. */
bool scan_next(factor_scan *scan, parnmf_error *error);

void scan_close(factor_scan *scan);
