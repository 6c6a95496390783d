#include "dist/layout_statistics.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "sparse/packing.h"

#include <float.h>
#include <math.h>
#include <string.h>

double unit_for(double value) {
    return ldexp(1, ilogb(fmax(value, DBL_MIN)));
}

/* Returns the largest value. */
static double count_columns(csr x, range entries, int64_t *counts) {
    memset(counts, 0, (size_t)x.cols * sizeof *counts);
    double largest = 0;
    for (int64_t p = entries.first; p < range_end(entries); p++) {
        counts[csr_column(&x, p)]++;
        if (__builtin_expect(csr_value(&x, p) > largest, 0))
            largest = csr_value(&x, p);
    }
    return largest;
}

bool layout_statistics_measure(const row_block *block, int threads, layout_statistics *statistics,
                               parnmf_error *error) {
    int64_t cols = block->cols, entries = csr_entries(&block->local);
    int shares = (int)min64(threads, 1 + entries / (cols + 1));
    int64_t *total = statistics->column_offsets = allocate(cols + 1, sizeof *total, error);
    SCOPED int64_t *others = allocate((shares - 1) * cols, sizeof *others, error);
    if (!agree(block->comm, error))
        return false;
    double largest = 0;
#pragma omp parallel for num_threads(threads) reduction(max : largest)
    for (int s = 0; s < shares; s++)
        largest = fmax(largest, count_columns(block->local, even_share(entries, shares, s),
                                              s == 0 ? total : others + (s - 1) * cols));
    for (int s = 0; s < shares - 1; s++)
        for (int64_t column = 0; column < cols; column++)
            total[column] += others[s * cols + column];
    all_reduce(block->comm, total, cols, MPI_INT64_T, MPI_SUM);
    sizes_to_offsets(total, cols);
    statistics->unit = unit_for(all_reduce_double(block->comm, largest, MPI_MAX));
    return true;
}

void measure_lengths(const row_block *block, const layout_statistics *statistics,
                     length_histogram histogram[2]) {
    histogram[PARNMF_W] = histogram[PARNMF_H] = (length_histogram){0};
    const int64_t *rows = block->local.offsets, *columns = statistics->column_offsets;
    for (int64_t i = 0; i < block->local.rows; i++)
        histogram_add(&histogram[PARNMF_W], rows[i + 1] - rows[i]);
    range own = even_share(block->cols, comm_size(block->comm), comm_rank(block->comm));
    for (int64_t j = own.first; j < range_end(own); j++)
        histogram_add(&histogram[PARNMF_H], columns[j + 1] - columns[j]);
    all_reduce(block->comm, histogram, 2 * HISTOGRAM_NUMBERS, MPI_DOUBLE, MPI_SUM);
}

grid_plan best_grid(const row_block *block, const layout_statistics *statistics) {
    int ranks = comm_size(block->comm);
    if (ranks == 1)
        return (grid_plan){1, 1};
    length_histogram histogram[2];
    measure_lengths(block, statistics, histogram);
    grid_plan grid = grid_choose(histogram, ranks);
    broadcast(block->comm, 0, &grid, 1, sizeof grid); /* pow() rounds by the CPU */
    return grid;
}

void layout_statistics_free(layout_statistics *statistics) {
    release(&statistics->column_offsets);
}
