#include "dist/groups.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "comm/exchange.h"

/* The rank of group g that gets the rows of `sender`. Neighbours' rows stay together. */
static int receiver(MPI_Comm comm, int groups, int g, int sender) {
    range members = even_share(comm_size(comm), groups, g);
    return (int)(members.first + sender * members.count / comm_size(comm));
}

/* Collective. Sends an array to one rank of every group at once, and returns what comes here, with
 * room for one more element. `arrivals` takes its offsets, by sender. NULL on failure. */
static void *send_to_groups(MPI_Comm comm, const rank_group *group, const void *elements,
                            int64_t count, size_t size, int64_t *arrivals, parnmf_error *error) {
    int rank = comm_rank(comm), ranks = comm_size(comm);
    MPI_Allgather(&count, 1, MPI_INT64_T, arrivals, 1, MPI_INT64_T, comm);
    for (int r = 0; r < ranks; r++)
        arrivals[r] *= receiver(comm, group->count, group->index, r) == rank;
    int64_t total = sizes_to_offsets(arrivals, ranks);
    char *arrived = allocate(total + 1, size, error);
    SCOPED_BY(exchange_destroy) exchange messages = {0};
    exchange_create(&messages, size, size, ranks, total + count * group->count, error);
    if (!agree(comm, error)) {
        free(arrived);
        return NULL;
    }
    for (int r = 0; r < ranks; r++)
        exchange_receive(&messages, comm, r, arrived + (size_t)arrivals[r] * size,
                         arrivals[r + 1] - arrivals[r]);
    for (int g = 0; g < group->count; g++)
        exchange_send(&messages, comm, receiver(comm, group->count, g, rank), elements, count);
    exchange_wait(&messages);
    return arrived;
}

/* Gives all ranks' arrays the same widths. */
static bool unify_widths(row_block *x, parnmf_error *error) {
    csr *own = &x->local;
    parnmf_precision widest =
        (parnmf_precision)all_reduce_int64(x->comm, csr_precision(own), MPI_MAX);
    bool usual_columns = (own->columns32 != NULL) == (own->cols <= INT32_MAX);
    csr unified = {0};
    if ((csr_precision(own) != widest || !usual_columns) &&
        csr_copy(own, widest, 1, &unified, error)) {
        csr_free(own);
        *own = unified;
    }
    return agree(x->comm, error);
}

static bool copy_to_groups(row_block *x, rank_group *group, parnmf_error *error) {
    SCOPED int64_t *arrivals = allocate(comm_size(x->comm) + 1, sizeof *arrivals, error);
    if (!unify_widths(x, error))
        return false;
    csr *own = &x->local, *copy = &group->x.local;
    int64_t entries = csr_entries(own);
    for (int64_t row = 0; row < own->rows; row++) /* the offsets travel as lengths */
        own->offsets[row] = own->offsets[row + 1] - own->offsets[row];
    copy->offsets =
        send_to_groups(x->comm, group, own->offsets, own->rows, sizeof(int64_t), arrivals, error);
    copy->rows = arrivals[comm_size(x->comm)];
    const void *from[] = {own->columns32, own->columns64, own->values32, own->values64};
    const size_t sizes[] = {sizeof(int32_t), sizeof(int64_t), sizeof(float), sizeof(double)};
    void *to[LENGTH_OF(from)] = {0};
    for (int i = 0; i < LENGTH_OF(from); i++)
        if (from[i])
            to[i] = send_to_groups(x->comm, group, from[i], entries, sizes[i], arrivals, error);
    *copy = (csr){copy->rows, own->cols, copy->offsets, to[0], to[1], to[2], to[3], own->missing};
    if (failed(error))
        return false;
    sizes_to_offsets(copy->offsets, copy->rows);
    row_block_free(x);
    return true;
}

bool rank_group_create(row_block *x, int count, rank_group *group, parnmf_error *error) {
    int rank = comm_rank(x->comm);
    *group = (rank_group){.count = count};
    while (rank >= range_end(even_share(comm_size(x->comm), count, group->index)))
        group->index++;
    MPI_Comm_split(x->comm, group->index, rank, &group->x.comm);
    if (count == 1) {
        group->x.local = x->local;
        x->local = (csr){0};
    } else if (!copy_to_groups(x, group, error)) {
        return false;
    }
    group->x = row_block_stack(group->x.comm, group->x.local);
    return true;
}

void rank_group_free(rank_group *group) {
    row_block_free(&group->x);
    comm_free(&group->x.comm);
}
