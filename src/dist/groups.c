#include "dist/groups.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"

/* Sends all of this rank's elements to one rank, and returns what comes here, as by all_to_allv. */
static void *send_all(MPI_Comm comm, int to, const void *elements, int64_t count, size_t size,
                      int64_t *received, parnmf_error *error) {
    int ranks = comm_size(comm);
    SCOPED int64_t *sent = allocate(2 * ((int64_t)ranks + 1), sizeof *sent, error);
    if (!agree(comm, error))
        return NULL;
    int64_t *got = sent + ranks + 1;
    for (int r = 0; r <= ranks; r++)
        sent[r] = r > to ? count : 0;
    void *arrived = all_to_allv(comm, elements, sent, got, size, error);
    *received = arrived ? got[ranks] : 0;
    return arrived;
}

static bool send_offsets(MPI_Comm comm, int to, const csr *rows, csr *copy, parnmf_error *error) {
    SCOPED int64_t *lengths = allocate(rows->rows, sizeof *lengths, error);
    for (int64_t row = 0; lengths && row < rows->rows; row++)
        lengths[row] = rows->offsets[row + 1] - rows->offsets[row];
    copy->offsets = send_all(comm, to, lengths, rows->rows, sizeof *lengths, &copy->rows, error);
    int64_t capacity = 0;
    if (copy->offsets && reserve(&copy->offsets, &capacity, copy->rows + 1, sizeof(int64_t), error))
        sizes_to_offsets(copy->offsets, copy->rows);
    return agree(comm, error);
}

/* All ranks' arrays have the same widths. */
static bool send_block(MPI_Comm comm, int to, const csr *rows, csr *copy, parnmf_error *error) {
    *copy = (csr){.cols = rows->cols};
    if (!send_offsets(comm, to, rows, copy, error))
        return false;
    int64_t count = csr_entries(rows), got = 0;
    if (rows->columns32)
        copy->columns32 = send_all(comm, to, rows->columns32, count, sizeof(int32_t), &got, error);
    else
        copy->columns64 = send_all(comm, to, rows->columns64, count, sizeof(int64_t), &got, error);
    if (rows->values32)
        copy->values32 = send_all(comm, to, rows->values32, count, sizeof(float), &got, error);
    else
        copy->values64 = send_all(comm, to, rows->values64, count, sizeof(double), &got, error);
    return !failed(error);
}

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
    int rank = comm_rank(x->comm), ranks = comm_size(x->comm);
    if (!unify_widths(x, error))
        return false;
    for (int g = 0; g < group->count; g++) {
        range members = even_share(ranks, group->count, g);
        SCOPED_BY(csr_free) csr nothing = {0};
        if (!send_block(x->comm, (int)(members.first + rank * members.count / ranks), &x->local,
                        g == group->index ? &group->x.local : &nothing, error))
            return false;
    }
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
