/* The candidates for anchors: a few hundred columns that stand for all of X.
 *
 * Most are the columns with the most energy (squared norm), which on text cover every topic. But
 * those may all lie in one block of X, so the other columns are sorted into groups of similar ones,
 * and the heaviest groups become candidates too, each as a weighted sum of its columns. The
 * candidates are thus X S, for a sparse S with orthonormal columns.
 *
 * "Column" stands for row too, where `side` says so. */
#pragma once

#include "dist/layout.h"

/* A row of S, which has one entry at most. */
typedef struct {
    int32_t candidate; /* or -1 */
    float weight;
} membership;

typedef struct {
    parnmf_factor side;
    int count;
    membership *members;  /* by local index */
    double *row_energies; /* of X, by local index */
} candidates;

/* Collective. Finds the candidates for k components, the same on any grid. */
bool candidates_find(candidates *found, const dist_matrix *matrix, int k, uint64_t key,
                     parnmf_error *error);
void candidates_free(candidates *found);

int most_candidates(int k);
