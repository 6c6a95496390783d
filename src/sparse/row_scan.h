/* A pass over this rank's rows of X in bounded memory, whether the block holds them or a source:
 *
 *     SCOPED_BY(row_scan_close) row_scan scan = row_scan_open(block, 0);
 *     while (row_scan_next(&scan, error))
 *         use scan.rows, which begin at row scan.first of X
 *
 * Nothing here communicates, and the ranks may take different numbers of steps. */
#pragma once

#include "base/integers.h"
#include "sparse/row_block.h"

/* Rows that are not in memory: this rank's, as consecutive batches that can be read again. */
struct row_source {
    int64_t batches;
    /* The caller frees the rows. */
    bool (*read)(const row_source *source, int64_t batch, csr *rows, parnmf_error *error);
};

typedef struct {
    csr rows; /* borrowed until the next step */
    int64_t first;

    const row_block *block;
    int64_t row_cost;
    csr batch; /* that `rows` is a part of */
    int64_t batches_read, rows_taken, offsets_capacity;
} row_scan;

/* A step has at most block->step_entries, where each row counts as `row_cost` more. */
row_scan row_scan_open(const row_block *block, int64_t row_cost);

/* False at the end, and on any failure. A step has at least one row. */
bool row_scan_next(row_scan *scan, parnmf_error *error);

void row_scan_close(row_scan *scan);

/* The largest of some rows' values; 0 if they have none. */
double largest_in_rows(const csr *rows, int threads);
