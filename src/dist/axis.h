/* One rank's view of the rows of X, or of its columns, and so of the rows of one factor.
 *
 * The ranks of a grid row share its rows of X, and those of a grid column its columns. One of the
 * ranks whose entries touch a row owns it, and the others that touch it hold a ghost. An empty row
 * is on no rank. Local indices run:
 *
 *     [0, shared) owned, with ghosts elsewhere   [shared, owned) owned   [owned, local) ghosts
 */
#pragma once

#include "base/packed.h"

typedef struct {
    MPI_Comm comm;    /* the ranks of the grid row, or column */
    int peers;        /* its size */
    int64_t length;   /* the rows of all of X */
    int64_t nonempty; /* those of them that have entries */
    int64_t shared, owned, local;
    int64_t *global_index;  /* of each local index */
    int64_t *owned_indices; /* the global indices of the owned rows, ascending */
    int32_t *owned_places;  /* the local index of each of those */
    int64_t *ghost_offsets; /* ghosts by owner, counted from `owned` */
    int64_t *copy_offsets;  /* into `copied`, by peer */
    int32_t *copied;        /* the local index behind each of the peers' ghosts */
    packed_rows inbox;      /* for each shared row, its places in `copied`, each with the value 1 */
    packed_rows x;          /* a row for each local index; indices are the other axis's */
} axis;

/* The rows that the ranks of axis->comm share, in the order that they should have in memory. */
typedef struct {
    int64_t count;
    int64_t *indices;   /* in X */
    int32_t *ascending; /* the members in the order of those; NULL if they are in it already */
    bool *touched;      /* by this rank's entries; not needed by a rank without peers */
    int32_t *labels;    /* the result: each member's local index, or -1; NULL if none has moved */
} axis_members;

/* Collective on `world`. Fills what follows from the members. It may take over their indices. */
bool axis_build(axis *a, MPI_Comm world, axis_members *members, parnmf_precision precision,
                parnmf_error *error);
void axis_free(axis *a);
void axis_members_free(axis_members *members);

/* Collective on `world`. `values` has a number for each local index. Each becomes the MPI_SUM or
 * the MPI_MAX over the ranks that hold its row. */
bool axis_reduce(const axis *a, MPI_Comm world, double *values, MPI_Op operation,
                 parnmf_error *error);

static inline int64_t axis_copies(const axis *a) {
    return a->copy_offsets[a->peers];
}
