#include "workflow/results/detail_scan.h"

#include "base/memory.h"
#include "comm/collective.h"

static void take_step(detail_scan *scan, stored_fragment *run, parnmf_error *error) {
    if (!scan->details)
        scan->details = allocate(scan->most_rows, sizeof *scan->details, error);
    if (failed(error) || (scan->done == 0 && !spill_fetch(scan->runs, run, error)))
        return;
    const name_list *packed = &run->fragment.names;
    int64_t first = scan->done, count = min64(scan->most_rows, packed->count - first);
    scan->rows = (range){run->fragment.first + first, count};
    for (int64_t i = first; i < first + count; i++)
        names_append(&scan->unpacked, names_get(packed, i), names_length(packed, i), error);
    for (int64_t i = 0; i < count && !failed(error); i++)
        scan->details[i] = details_unpack(scan->unpacked.text + scan->unpacked.starts[i]);
    scan->done += count;
    if (scan->done == packed->count) {
        spill_put_back(scan->runs, run, false, error);
        scan->run++;
        scan->done = 0;
    }
}

bool detail_scan_next(detail_scan *scan, parnmf_error *error) {
    bool more = scan->run < scan->runs->count;
    scan->rows = (range){0, 0};
    names_free(&scan->unpacked);
    if (more)
        take_step(scan, &scan->runs->fragments[scan->run], error);
    return agree(scan->comm, error) && all_reduce_int64(scan->comm, more, MPI_MAX);
}

void detail_scan_close(detail_scan *scan) {
    release(&scan->details);
    names_free(&scan->unpacked);
}
