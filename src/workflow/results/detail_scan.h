/* A pass over what a corpus' rows carry besides their entries, in bounded memory. Each rank goes
 * through the rows whose names it read, in any order, and all take equally many steps:
 *
 *     SCOPED_BY(detail_scan_close) detail_scan scan = {comm, runs, step};
 *     while (detail_scan_next(&scan, error))
 *         use scan.rows and scan.details */
#pragma once

#include "io/reading/spill_buffer.h"

/* Set the first three members and zero the rest. */
typedef struct {
    MPI_Comm comm;
    spill_buffer *runs; /* of row names */
    int64_t most_rows;  /* in a step */
    range rows;
    row_details *details;
    int64_t run, done; /* the run under way, and how many of its rows are past */
    name_list unpacked;
} detail_scan;

/* Collective, and agrees on failures, the caller's included. False at the end or on a failure. */
bool detail_scan_next(detail_scan *scan, parnmf_error *error);

void detail_scan_close(detail_scan *scan);
