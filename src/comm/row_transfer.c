#include "comm/row_transfer.h"

#include "base/memory.h"
#include "comm/collective.h"

/* The rows that leave or join this rank's slab, or its list, by the rank at the other end. */
typedef struct {
    int64_t *offsets, *positions;
    int64_t count;
} route;

static void route_free(route *r) {
    free(r->offsets);
    free(r->positions);
}

/* Each rank finds the part of its list that lies in each slab, and tells that slab's rank. */
static bool find_routes(const row_transfer *t, route *slab, route *list, parnmf_error *error) {
    int ranks = comm_size(t->comm);
    SCOPED range *slabs = allocate(ranks, sizeof *slabs, error);
    SCOPED int64_t *firsts = allocate(ranks, sizeof *firsts, error);
    slab->offsets = allocate(ranks + 1, sizeof(int64_t), error);
    list->offsets = allocate(ranks + 1, sizeof(int64_t), error);
    if (!agree(t->comm, error))
        return false;
    MPI_Allgather(&t->slab, sizeof *slabs, MPI_BYTE, slabs, sizeof *slabs, MPI_BYTE, t->comm);
    for (int r = 0; r < ranks; r++) {
        firsts[r] = lower_bound(t->list, t->listed, slabs[r].first);
        list->offsets[r] = lower_bound(t->list, t->listed, range_end(slabs[r])) - firsts[r];
    }
    list->count = sizes_to_offsets(list->offsets, ranks);
    list->positions = allocate(list->count, sizeof(int64_t), error);
    SCOPED int64_t *in_slab = allocate(list->count, sizeof *in_slab, error);
    for (int r = 0; !failed(error) && r < ranks; r++)
        for (int64_t n = list->offsets[r], i = firsts[r]; n < list->offsets[r + 1]; n++, i++) {
            list->positions[n] = i;
            in_slab[n] = t->list[i] - slabs[r].first;
        }
    slab->positions =
        all_to_allv(t->comm, in_slab, list->offsets, slab->offsets, sizeof *in_slab, error);
    slab->count = slab->positions ? slab->offsets[ranks] : 0;
    return slab->positions != NULL;
}

static void copy_rows(const row_transfer *t, const route *r, row_copier copy, char *messages) {
#pragma omp parallel for num_threads(t->threads)
    for (int64_t i = 0; i < r->count; i++)
        copy(t->context, r->positions[i], messages + (size_t)i * t->row_bytes);
}

bool transfer_rows(const row_transfer *t, transfer_direction direction, parnmf_error *error) {
    SCOPED_BY(route_free) route slab = {0}, list = {0};
    if (!find_routes(t, &slab, &list, error))
        return false;
    const route *from = direction == SLABS_TO_LISTS ? &slab : &list;
    const route *to = direction == SLABS_TO_LISTS ? &list : &slab;
    SCOPED char *sent = allocate(from->count, t->row_bytes, error);
    SCOPED char *received = allocate(to->count, t->row_bytes, error);
    if (!agree(t->comm, error))
        return false;
    copy_rows(t, from, t->pack, sent);
    all_to_all(t->comm, sent, from->offsets, received, to->offsets, t->row_bytes);
    copy_rows(t, to, t->unpack, received);
    return true;
}
