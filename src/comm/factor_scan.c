#include "comm/factor_scan.h"

#include "base/memory.h"
#include "base/transfer.h"
#include "comm/collective.h"

#include <string.h>

/* A step stays in the cache. But a file has H by components, so a step of it takes k transfers, and
 * each should be worth its call. */
enum { NUMBERS_IN_A_STEP = 1 << 18, LEAST_ROWS_IN_A_STEP = 256 };

factor_source source_anywhere(MPI_Comm comm, int k, int64_t length, row_getter get, void *context) {
    range own = even_share(length, comm_size(comm), comm_rank(comm));
    return (factor_source){comm, k, length, own, get, context};
}

/* Odd, since the rows of a transposed step would share cache sets if a power of two apart. */
int64_t scan_step_rows(int64_t k) {
    int64_t numbers = max64(NUMBERS_IN_A_STEP, LEAST_ROWS_IN_A_STEP * k);
    return (min64(numbers, transfer_limit(sizeof(double))) / max64(1, k)) | 1;
}

/* For ranks that scan up to `longest` rows each. */
static factor_scan begin(factor_source source, int64_t longest, parnmf_error *error) {
    int64_t rows = max64(1, min64(longest, scan_step_rows(source.k)));
    return (factor_scan){source, rows, .steps_left = divide_up(longest, rows),
                         .values = allocate(rows * source.k, sizeof(double), error)};
}

factor_scan scan_open(factor_source source, parnmf_error *error) {
    factor_scan scan =
        begin(source, all_reduce_int64(source.comm, source.own.count, MPI_MAX), error);
    scan.next = source.own.first;
    scan.stride = scan.most_rows;
    scan.end = range_end(source.own);
    return scan;
}

factor_scan scan_open_in_order(factor_source source, parnmf_error *error) {
    int ranks = comm_size(source.comm);
    factor_scan scan = begin(source, divide_up(source.length, ranks), error);
    scan.next = scan.most_rows * comm_rank(source.comm);
    scan.stride = scan.most_rows * ranks;
    scan.end = source.length;
    return scan;
}

bool scan_next(factor_scan *scan, parnmf_error *error) {
    const factor_source *source = &scan->source;
    if (!agree(source->comm, error) || scan->steps_left == 0)
        return false;
    int64_t first = min64(scan->next, scan->end);
    scan->rows = (range){first, min64(scan->most_rows, scan->end - first)};
    scan->next += scan->stride;
    scan->steps_left--;
    source->get(source->context, scan->rows, scan->values, error);
    return agree(source->comm, error);
}

void scan_close(factor_scan *scan) {
    release(&scan->values);
}
