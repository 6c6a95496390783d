#include "dist/layout_statistics.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"

#include <math.h>
#include <string.h>

/* Returns the largest value. */
static double count_columns(csr x, range entries, uint32_t *counts) {
    memset(counts, 0, (size_t)x.cols * sizeof *counts);
    double largest = 0;
    for (int64_t p = entries.first; p < range_end(entries); p++) {
        counts[csr_column(&x, p)]++;
        if (__builtin_expect(csr_value(&x, p) > largest, 0))
            largest = csr_value(&x, p);
    }
    return largest;
}

static bool measure_columns(const row_block *block, int threads, layout_statistics *statistics,
                            parnmf_error *error) {
    int64_t cols = block->cols, entries = csr_entries(&block->local);
    int shares = (int)min64(threads, 1 + entries / (cols + 1));
    uint32_t *total = statistics->by_column = allocate(cols, sizeof *total, error);
    SCOPED uint32_t *others = allocate((shares - 1) * cols, sizeof *others, error);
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
    /* A count only steers the balance, so it may stop short rather than overflow. */
    for (int64_t column = 0; block->rows > UINT32_MAX && column < cols; column++)
        total[column] =
            (uint32_t)min64(total[column], (int64_t)UINT32_MAX / comm_size(block->comm));
    all_reduce(block->comm, total, cols, MPI_UINT32_T, MPI_SUM);
    for (int64_t column = 0; statistics->all_columns && column < cols; column++)
        total[column] += total[column] == 0;
    statistics->unit = unit_for(all_reduce_double(block->comm, largest, MPI_MAX));
    return true;
}

/* The lengths are `counts`, or else the differences of `offsets`. With `keep`, none counts as
 * empty. */
static void list_nonempty(range all, const uint32_t *counts, const int64_t *offsets, bool keep,
                          nonempty_list *list, parnmf_error *error) {
    int64_t count = 0, entries = 0;
    for (int64_t i = 0; i < all.count; i++)
        count += keep || (counts ? counts[i] > 0 : offsets[i + 1] > offsets[i]);
    *list = (nonempty_list){.count = count,
                            .indices = allocate(count, sizeof(int64_t), error),
                            .offsets = allocate(count + 1, sizeof(int64_t), error)};
    if (failed(error))
        return;
    for (int64_t i = 0, n = 0; n < count; i++) {
        int64_t length = counts ? counts[i] : offsets[i + 1] - offsets[i];
        list->indices[n] = all.first + i;
        list->offsets[n] = entries;
        entries += length;
        n += keep || length > 0;
    }
    list->offsets[count] = entries;
}

bool layout_statistics_measure(const row_block *block, int threads, layout_statistics *statistics,
                               parnmf_error *error) {
    range rows = {block->first_row, block->local.rows}, columns = {0, block->cols};
    list_nonempty(rows, NULL, block->local.offsets, block->local.missing, &statistics->rows, error);
    if (statistics->rows.count > UINT32_MAX)
        record_failure(error, PARNMF_BAD_INPUT, "a rank holds 2^32 rows or more; use more ranks");
    if (!measure_columns(block, threads, statistics, error))
        return false;
    list_nonempty(columns, statistics->by_column, NULL, false, &statistics->columns, error);
    return agree(block->comm, error);
}

void measure_lengths(const row_block *block, const layout_statistics *statistics,
                     length_histogram histogram[2]) {
    const nonempty_list *lists[2] = {&statistics->rows, &statistics->columns};
    range own[2] = {{0, statistics->rows.count},
                    even_share(lists[1]->count, comm_size(block->comm), comm_rank(block->comm))};
    for (int side = 0; side < 2; side++) {
        histogram[side] = (length_histogram){0};
        for (int64_t i = own[side].first; i < range_end(own[side]); i++)
            histogram_add(&histogram[side], lists[side]->offsets[i + 1] - lists[side]->offsets[i]);
    }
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
    release(&statistics->rows.indices);
    release(&statistics->rows.offsets);
    release(&statistics->columns.indices);
    release(&statistics->columns.offsets);
    release(&statistics->by_column);
}
