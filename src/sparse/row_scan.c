#include "sparse/row_scan.h"

#include "base/memory.h"

enum { USUAL_STEP_ENTRIES = 1 << 23 };

row_scan row_scan_open(const row_block *block, int64_t row_cost) {
    return (row_scan){.first = block->first_row,
                      .block = block,
                      .row_cost = row_cost,
                      .batch = block->source ? (csr){0} : block->local};
}

static bool has_rows_left(row_scan *scan, parnmf_error *error) {
    const row_source *source = scan->block->source;
    while (source && scan->rows_taken == scan->batch.rows && scan->batches_read < source->batches) {
        csr_free(&scan->batch);
        scan->rows_taken = 0;
        if (!source->read(source, scan->batches_read++, &scan->batch, error))
            return false;
    }
    return scan->rows_taken < scan->batch.rows;
}

/* What is left of the batch is cut into equal steps, so that the last is not tiny. */
static int64_t rows_in_step(const row_scan *scan) {
    const int64_t *offsets = scan->batch.offsets + scan->rows_taken;
    int64_t left = scan->batch.rows - scan->rows_taken, row_cost = 1 + scan->row_cost;
    int64_t most = scan->block->step_entries ? scan->block->step_entries : USUAL_STEP_ENTRIES;
    int64_t cost = offsets[left] - offsets[0] + left * row_cost, count = 1;
    int64_t share = divide_up(cost, divide_up(cost, most));
    while (count < left && offsets[count] - offsets[0] + count * row_cost < share)
        count++;
    return count;
}

bool row_scan_next(row_scan *scan, parnmf_error *error) {
    scan->first += scan->rows.rows;
    scan->rows.rows = 0;
    if (failed(error) || !has_rows_left(scan, error))
        return false;
    const csr *batch = &scan->batch;
    const int64_t *offsets = batch->offsets + scan->rows_taken;
    int64_t count = rows_in_step(scan), skipped = offsets[0], *own = scan->rows.offsets;
    if (!reserve(&own, &scan->offsets_capacity, count + 1, sizeof *own, error))
        return false;
    for (int64_t row = 0; row <= count; row++)
        own[row] = offsets[row] - skipped;
    scan->rows = (csr){.rows = count,
                       .cols = batch->cols,
                       .offsets = own,
                       .columns32 = batch->columns32 ? batch->columns32 + skipped : NULL,
                       .columns64 = batch->columns64 ? batch->columns64 + skipped : NULL,
                       .values32 = batch->values32 ? batch->values32 + skipped : NULL,
                       .values64 = batch->values64 ? batch->values64 + skipped : NULL,
                       .missing = batch->missing};
    scan->rows_taken += count;
    return true;
}

void row_scan_close(row_scan *scan) {
    release(&scan->rows.offsets);
    if (scan->block && scan->block->source)
        csr_free(&scan->batch);
}

double largest_in_rows(const csr *rows, int threads) {
    const csr x = *rows;
    int64_t entries = csr_entries(&x);
    double largest = 0;
#pragma omp parallel for simd num_threads(threads) firstprivate(x) reduction(max : largest)
    for (int64_t p = 0; p < entries; p++)
        largest = csr_value(&x, p) > largest ? csr_value(&x, p) : largest;
    return largest;
}
