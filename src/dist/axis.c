#include "dist/axis.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "sparse/packing.h"

#include <math.h>

/* What a member is to this rank, in the order of local indices. A ghost of peer p is GHOST + p. */
enum { ABSENT = -1, SHARED, PRIVATE, GHOST };

typedef struct {
    int32_t highest, lowest; /* the lowest is negated, so that one maximum finds both */
} bids;

/* Member i is offered to rank i mod peers, and from there passes to the next rank that touches it.
 * Owners are then exactly even where all ranks touch all members, and on average elsewhere.
 * A member that no rank touches stays with the first. */
static void elect_owners(const axis *a, const axis_members *members, bids *votes, int32_t *roles) {
    int rank = comm_rank(a->comm), peers = a->peers;
    for (int32_t i = 0; i < members->count; i++) {
        int32_t bid = peers - (rank + peers - i % peers) % peers;
        votes[i] = members->touched[i] ? (bids){bid, -bid} : (bids){0, INT32_MIN};
    }
    all_reduce(a->comm, votes, 2 * members->count, MPI_INT32_T, MPI_MAX);
    for (int32_t i = 0; i < members->count; i++) {
        int32_t owner = (i % peers + peers - votes[i].highest) % peers;
        if (owner == rank)
            roles[i] = -votes[i].highest < votes[i].lowest ? SHARED : PRIVATE;
        else
            roles[i] = members->touched[i] ? GHOST + owner : ABSENT;
    }
}

/* A counting sort of the members by role. Each role in `labels` becomes a local index. */
static bool assign_labels(axis *a, MPI_Comm world, axis_members *members, parnmf_error *error) {
    SCOPED bids *votes = allocate(members->count, sizeof *votes, error);
    SCOPED int64_t *starts = allocate_zeroed(GHOST + a->peers + 1, sizeof *starts, error);
    int32_t *labels = members->labels = allocate(members->count, sizeof *labels, error);
    if (!agree(world, error))
        return false;
    elect_owners(a, members, votes, labels);
    for (int64_t i = 0; i < members->count; i++)
        if (labels[i] != ABSENT)
            starts[labels[i]]++;
    a->local = sizes_to_offsets(starts, GHOST + a->peers);
    a->shared = starts[PRIVATE];
    a->owned = starts[GHOST];
    for (int peer = 0; peer <= a->peers; peer++)
        a->ghost_offsets[peer] = starts[GHOST + peer] - a->owned;
    for (int64_t i = 0; i < members->count; i++)
        if (labels[i] != ABSENT)
            labels[i] = (int32_t)starts[labels[i]]++;
    return true;
}

/* Tells each owner which of its members this rank holds a ghost of. */
static bool register_ghosts(axis *a, MPI_Comm world, const axis_members *members,
                            parnmf_error *error) {
    a->global_index = allocate(a->local, sizeof(int64_t), error);
    SCOPED int32_t *ghosts = allocate(a->local - a->owned, sizeof *ghosts, error);
    for (int32_t i = 0; !failed(error) && i < members->count; i++) {
        int32_t label = members->labels[i];
        if (label >= a->owned)
            ghosts[label - a->owned] = i;
        if (label != ABSENT)
            a->global_index[label] = members->indices[i];
    }
    a->copied =
        all_to_allv(a->comm, ghosts, a->ghost_offsets, a->copy_offsets, sizeof *ghosts, error);
    for (int64_t i = 0; a->copied && i < axis_copies(a); i++)
        a->copied[i] = members->labels[a->copied[i]];
    return agree(world, error);
}

static void list_owned(axis *a, const axis_members *members, parnmf_error *error) {
    a->owned_indices = allocate(a->owned, sizeof(int64_t), error);
    a->owned_places = allocate(a->owned, sizeof(int32_t), error);
    for (int32_t n = 0, listed = 0; !failed(error) && listed < a->owned; n++) {
        int32_t i = members->ascending ? members->ascending[n] : n;
        int32_t label = members->labels ? members->labels[i] : i;
        if (label != ABSENT && label < a->owned) {
            a->owned_indices[listed] = a->global_index[label];
            a->owned_places[listed++] = label;
        }
    }
}

/* Adding up the products that peers send is itself a sparse product, with this matrix. */
static bool build_inbox(axis *a, parnmf_precision precision, parnmf_error *error) {
    SCOPED_BY(packed_free) packed_rows by_copy = {0};
    if (!packed_begin(&by_copy, precision, axis_copies(a), error))
        return false;
    for (int64_t i = 0; i < by_copy.rows; i++)
        by_copy.offsets[i] = 1;
    if (!packed_allocate_entries(&by_copy, error))
        return false;
    for (int64_t i = 0; i < by_copy.rows; i++)
        packed_set(&by_copy, i, (uint32_t)a->copied[i], 1);
    return packed_transpose(&by_copy, a->shared, 1, &a->inbox, error);
}

bool axis_build(axis *a, MPI_Comm world, axis_members *members, parnmf_precision precision,
                parnmf_error *error) {
    a->ghost_offsets = allocate_zeroed(a->peers + 1, sizeof(int64_t), error);
    a->copy_offsets = allocate_zeroed(a->peers + 1, sizeof(int64_t), error);
    if (a->peers == 1) { /* a rank alone owns every member, in their order */
        a->owned = a->local = members->count;
        a->global_index = members->indices;
        members->indices = NULL;
    } else if (!assign_labels(a, world, members, error) ||
               !register_ghosts(a, world, members, error)) {
        return false;
    }
    list_owned(a, members, error);
    if (!failed(error))
        build_inbox(a, precision, error);
    return agree(world, error);
}

bool axis_reduce(const axis *a, MPI_Comm world, double *values, MPI_Op operation,
                 parnmf_error *error) {
    SCOPED double *copies = allocate(axis_copies(a), sizeof *copies, error);
    if (!agree(world, error))
        return false;
    double *ghosts = values + a->owned;
    all_to_all(a->comm, ghosts, a->ghost_offsets, copies, a->copy_offsets, sizeof *values);
    for (int64_t i = 0; i < axis_copies(a); i++) {
        double *own = &values[a->copied[i]];
        *own = operation == MPI_SUM ? *own + copies[i] : fmax(*own, copies[i]);
    }
    for (int64_t i = 0; i < axis_copies(a); i++)
        copies[i] = values[a->copied[i]];
    all_to_all(a->comm, copies, a->copy_offsets, ghosts, a->ghost_offsets, sizeof *values);
    return true;
}

void axis_free(axis *a) {
    comm_free(&a->comm);
    free(a->owned_indices);
    free(a->owned_places);
    free(a->global_index);
    free(a->ghost_offsets);
    free(a->copy_offsets);
    free(a->copied);
    packed_free(&a->inbox);
    packed_free(&a->x);
}

void axis_members_free(axis_members *members) {
    free(members->indices);
    free(members->ascending);
    free(members->touched);
    free(members->labels);
}
