/* For each of k parts, the best few of a stream of rows. The order in which they come, and so the
 * number of ranks, does not change the result. */
#pragma once

#include "base/error.h"

typedef struct {
    double score; /* ties go to the greater weight, then to the earlier row */
    double weight;
    double share; /* the part's share of this row */
    int64_t row;  /* -1: an empty place */
} leader;

typedef struct {
    int k, places;
    leader *leaders; /* for each part, a heap with its worst leader first, until it is finished */
    double *bars;    /* for each part, a score below which an offer is in vain */
} leaderboard;

bool leaderboard_create(leaderboard *board, int k, int places, parnmf_error *error);
void leaderboard_free(leaderboard *board);

void leaderboard_offer(leaderboard *board, int part, leader candidate);

/* Collective. Joins all ranks' boards, on every rank, and puts each part's best leader first. */
bool leaderboard_finish(MPI_Comm comm, leaderboard *board, parnmf_error *error);

static inline leader *leaderboard_list(const leaderboard *board, int part) {
    return board->leaders + (int64_t)part * board->places;
}

/* Of a finished board: the places that a part has filled, up to `most`. */
int leaderboard_length(const leaderboard *board, int part, int most);
