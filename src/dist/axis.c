#include "dist/axis.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "sparse/packing.h"

/* What a member is to this rank, in the order of local indices. A ghost of peer p is GHOST + p. */
enum { ABSENT = -1, SHARED, PRIVATE, GHOST };

typedef struct {
    int32_t highest, lowest; /* bids; the lowest is negated, so that one maximum finds both */
} bids;

/* The first choice of owner rotates with the member, and passes to the next rank that touches it:
 * exactly even where all touch all, and even on average elsewhere. */
static void elect_owners(const axis *a, const line_group *group, bids *votes, int32_t *roles) {
    int rank = comm_rank(a->comm), peers = a->peers;
    for (int64_t i = 0, choice = 0; i < group->count;
         i++, choice = choice + 1 < peers ? choice + 1 : 0) {
        int32_t bid = (int32_t)(rank >= choice ? peers - (rank - choice) : choice - rank);
        votes[i] = group->touched[i] ? (bids){bid, -bid} : (bids){0, INT32_MIN};
    }
    all_reduce(a->comm, votes, 2 * group->count, MPI_INT32_T, MPI_MAX);
    for (int64_t i = 0, choice = 0; i < group->count;
         i++, choice = choice + 1 < peers ? choice + 1 : 0) {
        int64_t owner = votes[i].highest ? choice + peers - votes[i].highest : choice;
        owner -= owner >= peers ? peers : 0;
        if (owner == rank)
            roles[i] = votes[i].highest && votes[i].highest != -votes[i].lowest ? SHARED : PRIVATE;
        else
            roles[i] = group->touched[i] ? GHOST + (int32_t)owner : ABSENT;
    }
}

/* The members by falling priority, and otherwise in order. */
static void order_by_priority(const line_group *group, int32_t *order) {
    int64_t starts[UINT8_MAX + 2] = {0};
    for (int64_t i = 0; group->priority && i < group->count; i++)
        starts[UINT8_MAX - group->priority[i]]++;
    sizes_to_offsets(starts, UINT8_MAX + 1);
    for (int64_t i = 0; i < group->count; i++)
        order[group->priority ? starts[UINT8_MAX - group->priority[i]]++ : i] = (int32_t)i;
}

/* `starts` has room for the offsets of all roles. */
static void label_members(axis *a, const line_group *group, const int32_t *roles,
                          const int32_t *order, int64_t *starts) {
    for (int64_t i = 0; i < group->count; i++)
        if (roles[i] != ABSENT)
            starts[roles[i]]++;
    a->local = sizes_to_offsets(starts, GHOST + a->peers);
    a->shared = starts[PRIVATE];
    a->owned = starts[GHOST];
    for (int peer = 0; peer <= a->peers; peer++)
        a->ghost_offsets[peer] = starts[GHOST + peer] - a->owned;
    for (int64_t n = 0; n < group->count; n++) {
        int32_t i = order[n];
        group->labels[i] = roles[i] == ABSENT ? -1 : (int32_t)starts[roles[i]]++;
    }
}

static bool assign_labels(axis *a, MPI_Comm world, const line_group *group, parnmf_error *error) {
    SCOPED bids *votes = allocate(group->count, sizeof *votes, error);
    SCOPED int32_t *roles = allocate(group->count, sizeof *roles, error);
    SCOPED int32_t *order = allocate(group->count, sizeof *order, error);
    SCOPED int64_t *starts = allocate_zeroed(GHOST + a->peers + 1, sizeof *starts, error);
    a->ghost_offsets = allocate(a->peers + 1, sizeof(int64_t), error);
    a->copy_offsets = allocate(a->peers + 1, sizeof(int64_t), error);
    if (!agree(world, error))
        return false;
    elect_owners(a, group, votes, roles);
    order_by_priority(group, order);
    label_members(a, group, roles, order, starts);
    return true;
}

/* Lists the owned lines, and returns the member behind each ghost. */
static int32_t *index_members(axis *a, const line_group *group, parnmf_error *error) {
    a->owned_lines = allocate(a->owned, sizeof(int64_t), error);
    a->owned_places = allocate(a->owned, sizeof(int32_t), error);
    a->global_index = allocate(a->owned, sizeof(int64_t), error);
    int32_t *ghosts = allocate(a->local - a->owned, sizeof *ghosts, error);
    for (int64_t i = 0, n = 0; !failed(error) && i < group->count; i++) {
        int32_t label = group->labels[i];
        if (label >= a->owned) {
            ghosts[label - a->owned] = (int32_t)i;
        } else if (label >= 0) {
            a->global_index[label] = a->owned_lines[n] = group->members[i];
            a->owned_places[n++] = label;
        }
    }
    return ghosts;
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

bool axis_build(axis *a, MPI_Comm world, const line_group *group, parnmf_precision precision,
                parnmf_error *error) {
    a->peers = comm_size(a->comm);
    if (!assign_labels(a, world, group, error))
        return false;
    SCOPED int32_t *ghosts = index_members(a, group, error);
    a->copied =
        all_to_allv(a->comm, ghosts, a->ghost_offsets, a->copy_offsets, sizeof *ghosts, error);
    if (!agree(world, error))
        return false;
    for (int64_t i = 0; i < axis_copies(a); i++)
        a->copied[i] = group->labels[a->copied[i]];
    build_inbox(a, precision, error);
    return agree(world, error);
}

void axis_free(axis *a) {
    comm_free(&a->comm);
    free(a->owned_lines);
    free(a->owned_places);
    free(a->global_index);
    free(a->ghost_offsets);
    free(a->copy_offsets);
    free(a->copied);
    packed_free(&a->inbox);
    packed_free(&a->x);
}

void line_group_free(line_group *group) {
    free(group->members);
    free(group->touched);
    free(group->priority);
    free(group->labels);
}
