#include "io/text/sequence.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"

static int compare_orders(const void *left, const void *right) {
    const block_count *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

bool sequence_create(MPI_Comm comm, const block_count *mine, int64_t count, sequence *s,
                     parnmf_error *error) {
    SCOPED block_count *all = all_gather(comm, mine, count, sizeof *mine, &s->blocks, error);
    if (!all)
        return false;
    s->orders = allocate(s->blocks, sizeof(int64_t), error);
    s->starts = allocate(s->blocks + 1, sizeof(int64_t), error);
    if (!agree(comm, error))
        return false;
    qsort(all, (size_t)s->blocks, sizeof *all, compare_orders);
    for (int64_t i = 0; i < s->blocks; i++) {
        s->orders[i] = all[i].order;
        s->starts[i] = all[i].count;
    }
    s->total = sizes_to_offsets(s->starts, s->blocks);
    return true;
}

int64_t sequence_start(const sequence *s, int64_t order) {
    return s->starts[lower_bound(s->orders, s->blocks, order)];
}

void sequence_free(sequence *s) {
    free(s->orders);
    free(s->starts);
    *s = (sequence){0};
}
