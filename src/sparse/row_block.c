#include "sparse/row_block.h"

#include "base/random.h"
#include "comm/collective.h"

#include <string.h>

row_block row_block_stack(MPI_Comm comm, csr local) {
    row_block block = {.comm = comm, .cols = local.cols, .local = local};
    block.rows = all_reduce_int64(comm, local.rows, MPI_SUM);
    block.entries = all_reduce_int64(comm, csr_entries(&local), MPI_SUM);
    block.first_row = sum_below(comm, local.rows);
    return block;
}

void row_block_free(row_block *block) {
    csr_free(&block->local);
}

uint64_t rows_hash(const csr *local, int64_t first_row, int threads) {
    uint64_t sum = 0;
#pragma omp parallel for num_threads(threads) schedule(dynamic, 1024) reduction(+ : sum)
    for (int64_t row = 0; row < local->rows; row++) {
        uint64_t row_key = random_key(0, first_row + row);
        for (int64_t p = local->offsets[row]; p < local->offsets[row + 1]; p++) {
            double value = csr_value(local, p);
            uint64_t bits = 0;
            memcpy(&bits, &value, sizeof bits);
            sum += mix_bits(random_key(row_key, csr_column(local, p)) ^ bits);
        }
    }
    return sum;
}

uint64_t rows_fingerprint(MPI_Comm comm, uint64_t hashes, int64_t rows, int64_t cols) {
    all_reduce(comm, &hashes, 1, MPI_UINT64_T, MPI_SUM);
    return random_key(random_key(hashes, rows), cols);
}
