#include "analysis/leaderboard.h"

#include "base/memory.h"
#include "comm/collective.h"

#include <float.h>
#include <math.h>

bool leaderboard_create(leaderboard *board, int k, int places, parnmf_error *error) {
    *board = (leaderboard){k, places, allocate((int64_t)k * places, sizeof(leader), error),
                           allocate(k, sizeof(double), error)};
    if (!board->leaders || !board->bars)
        return false;
    for (int64_t i = 0; i < (int64_t)k * places; i++)
        board->leaders[i] = (leader){.score = -DBL_MAX, .row = -1};
    for (int c = 0; c < k; c++)
        board->bars[c] = places > 0 ? -DBL_MAX : HUGE_VAL;
    return true;
}

void leaderboard_free(leaderboard *board) {
    release(&board->leaders);
    release(&board->bars);
}

static bool beats(const leader *a, const leader *b) {
    if (a->score != b->score)
        return a->score > b->score;
    return a->weight != b->weight ? a->weight > b->weight : a->row < b->row;
}

/* Puts a leader in the place of the heap's worst, and lets it sink. */
static void replace_worst(leader *heap, int64_t size, leader newcomer) {
    int64_t at = 0;
    for (int64_t child = 1; child < size; child = 2 * at + 1) {
        if (child + 1 < size && beats(&heap[child], &heap[child + 1]))
            child++;
        if (!beats(&newcomer, &heap[child]))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = newcomer;
}

void leaderboard_offer(leaderboard *board, int part, leader candidate) {
    leader *heap = leaderboard_list(board, part);
    if (board->places > 0 && candidate.weight > 0 && beats(&candidate, heap)) {
        replace_worst(heap, board->places, candidate);
        board->bars[part] = heap->score;
    }
}

static void join(leaderboard *board, const leaderboard *other) {
    for (int c = 0; c < board->k; c++)
        for (int place = 0; place < board->places; place++)
            leaderboard_offer(board, c, leaderboard_list(other, c)[place]);
}

static void sort_heap(leader *heap, int size) {
    for (int last = size - 1; last > 0; last--) {
        leader worst = heap[0];
        replace_worst(heap, last, heap[last]);
        heap[last] = worst;
    }
}

/* One rank's board at a time, so that memory does not grow with the ranks. */
bool leaderboard_finish(MPI_Comm comm, leaderboard *board, parnmf_error *error) {
    SCOPED_BY(leaderboard_free) leaderboard own = *board, received = {0};
    leaderboard_create(board, own.k, own.places, error);
    leaderboard_create(&received, own.k, own.places, error);
    if (!agree(comm, error))
        return false;
    for (int r = 0; r < comm_size(comm); r++) {
        leaderboard *next = r == comm_rank(comm) ? &own : &received;
        broadcast(comm, r, next->leaders, (int64_t)own.k * own.places, sizeof(leader));
        join(board, next);
    }
    for (int c = 0; c < board->k; c++)
        sort_heap(leaderboard_list(board, c), board->places);
    return true;
}

int leaderboard_length(const leaderboard *board, int part, int most) {
    int length = 0;
    while (length < most && length < board->places &&
           leaderboard_list(board, part)[length].row >= 0)
        length++;
    return length;
}
