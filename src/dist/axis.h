/* One rank's view of the rows of X, or of its columns, and so of the rows of one factor.
 *
 * The ranks of a grid row share that row's lines of X (likewise a grid column). A line's owner is
 * one of the ranks that touch it; the others that touch it hold a ghost. Local indices run:
 *
 *     [0, shared) owned, with ghosts elsewhere   [shared, owned) owned   [owned, local) ghosts
 */
#pragma once

#include "base/packed.h"

typedef struct {
    MPI_Comm comm;  /* the ranks that share these lines */
    int peers;      /* its size */
    int64_t length; /* of the whole axis */
    int64_t shared, owned, local;
    int64_t *owned_lines;   /* global indices, ascending */
    int32_t *owned_places;  /* the local index of each of those */
    int64_t *global_index;  /* of each owned local index */
    int64_t *ghost_offsets; /* ghosts by owner, counted from `owned` */
    int64_t *copy_offsets;  /* into `copied`, by peer */
    int32_t *copied;        /* the local index behind each of the peers' ghosts */
    packed_rows inbox; /* for each shared line, its places in `copied`, each with the value 1 */
    packed_rows x;     /* a row for each local index; indices are the other axis's */
} axis;

/* The lines that the ranks of axis->comm share. */
typedef struct {
    int64_t count;
    int64_t *members;  /* their global indices, ascending */
    bool *touched;     /* by this rank's entries */
    uint8_t *priority; /* higher ones come first in memory; the same on every rank; or NULL */
    int32_t *labels;   /* the result: each member's local index, or -1 */
} line_group;

/* Collective on `world`. Fills all but comm, length and x. */
bool axis_build(axis *a, MPI_Comm world, const line_group *group, parnmf_precision precision,
                parnmf_error *error);
void axis_free(axis *a);
void line_group_free(line_group *group);

static inline int64_t axis_copies(const axis *a) {
    return a->copy_offsets[a->peers];
}
