/* A pass over a factor in bounded memory, shared among the ranks:
 *
 *     SCOPED_BY(scan_close) factor_scan scan = scan_open(source, error);
 *     while (scan_next(&scan, error))
 *         use scan.rows and scan.values
 *
 * A factor is runs of k numbers, one for each row of W or column of H. All ranks take equally many
 * steps, of which some may be empty. */
#pragma once

#include "base/error.h"
#include "base/integers.h"

/* All ranks call it together, each for its own step, so it may be collective. */
typedef bool (*row_getter)(void *context, range rows, double *values, parnmf_error *error);

typedef struct {
    MPI_Comm comm;
    int k;
    int64_t length;
    range own; /* the rows that this rank scans; the ranks' ranges tile the factor */
    row_getter get;
    void *context;
    int64_t empty_rows; /* how many of all the rows are known to be zero */
} factor_source;

/* Where a factor's rows go. All ranks call `set` together, each with any rows. */
typedef struct {
    int k;
    int64_t length;
    bool (*set)(void *context, range rows, const double *values, parnmf_error *error);
    void *context;
} factor_sink;

/* A source with even shares, whose `get` can give any rank any rows. */
factor_source source_anywhere(MPI_Comm comm, int k, int64_t length, row_getter get, void *context);

typedef struct {
    factor_source source;
    int64_t most_rows; /* in a step */
    int64_t next, stride, end, steps_left;
    range rows;
    double *values;
} factor_scan;

/* Collective. Each rank goes through its own rows. */
factor_scan scan_open(factor_source source, parnmf_error *error);

/* For a source_anywhere: each step goes on where the last ended, with the ranks in order. */
factor_scan scan_open_in_order(factor_source source, parnmf_error *error);

/* Collective, and agrees on failures, the caller's included. False at the end or on a failure. */
bool scan_next(factor_scan *scan, parnmf_error *error);

void scan_close(factor_scan *scan);

/* How many rows of k numbers make a step. */
int64_t scan_step_rows(int64_t k);
