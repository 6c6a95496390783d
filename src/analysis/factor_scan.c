#include "analysis/factor_scan.h"

#include "base/memory.h"
#include "base/transfer.h"
#include "comm/collective.h"

/* A run of W stays in the cache. H is stored by parts, so a run of it takes k reads, and each
 * should be long. */
enum { NUMBERS_IN_A_RUN = 1 << 18, LEAST_COLUMNS_IN_A_RUN = 2048 };

factor_scan scan_open(const scan_source *source, parnmf_factor which, parnmf_error *error) {
    int64_t run =
        max64(NUMBERS_IN_A_RUN / source->k, which == PARNMF_H ? LEAST_COLUMNS_IN_A_RUN : 1);
    run = min64(run, divide_up(source->length[which], comm_size(source->comm)));
    run = min64(run, transfer_limit(sizeof(double)));
    return (factor_scan){.source = source,
                         .which = which,
                         .run = run,
                         .values = allocate(run * source->k, sizeof(double), error)};
}

bool scan_next(factor_scan *scan, parnmf_error *error) {
    const scan_source *source = scan->source;
    int64_t length = source->length[scan->which];
    if (!agree(source->comm, error) || scan->done >= length)
        return false;
    int64_t first = min64(length, scan->done + scan->run * comm_rank(source->comm));
    scan->rows = (range){first, min64(scan->run, length - first)};
    scan->done += scan->run * comm_size(source->comm);
    source->read(source->file, scan->which, scan->rows, scan->values, error);
    return agree(source->comm, error);
}

void scan_close(factor_scan *scan) {
    release(&scan->values);
}
