#include "analysis/top_k.h"

#include "base/memory.h"
#include "comm/collective.h"

#include <float.h>
#include <math.h>

bool top_k_create(top_k *board, int k, int places, parnmf_error *error) {
    *board = (top_k){k, places, allocate((int64_t)k * places, sizeof(top_entry), error),
                     allocate(k, sizeof(double), error)};
    if (!board->entries || !board->bars)
        return false;
    for (int64_t i = 0; i < (int64_t)k * places; i++)
        board->entries[i] = (top_entry){.score = -DBL_MAX, .row = -1};
    for (int c = 0; c < k; c++)
        board->bars[c] = places > 0 ? -DBL_MAX : HUGE_VAL;
    return true;
}

void top_k_free(top_k *board) {
    release(&board->entries);
    release(&board->bars);
}

static bool beats(const top_entry *a, const top_entry *b) {
    if (a->score != b->score)
        return a->score > b->score;
    return a->weight != b->weight ? a->weight > b->weight : a->row < b->row;
}

/* Puts a top_entry in the place of the heap's worst, and lets it sink. */
static void replace_worst(top_entry *heap, int64_t size, top_entry newcomer) {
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

void top_k_offer(top_k *board, int component, top_entry candidate) {
    top_entry *heap = top_k_list(board, component);
    if (board->places > 0 && candidate.weight > 0 && beats(&candidate, heap)) {
        replace_worst(heap, board->places, candidate);
        board->bars[component] = heap->score;
    }
}

static void join(top_k *board, const top_k *other) {
    for (int c = 0; c < board->k; c++)
        for (int place = 0; place < board->places; place++)
            top_k_offer(board, c, top_k_list(other, c)[place]);
}

static void sort_heap(top_entry *heap, int size) {
    for (int last = size - 1; last > 0; last--) {
        top_entry worst = heap[0];
        replace_worst(heap, last, heap[last]);
        heap[last] = worst;
    }
}

/* One rank's board at a time, so that memory does not grow with the ranks. */
bool top_k_finish(MPI_Comm comm, top_k *board, parnmf_error *error) {
    SCOPED_BY(top_k_free) top_k own = *board, received = {0};
    top_k_create(board, own.k, own.places, error);
    top_k_create(&received, own.k, own.places, error);
    if (!agree(comm, error))
        return false;
    for (int r = 0; r < comm_size(comm); r++) {
        top_k *next = r == comm_rank(comm) ? &own : &received;
        broadcast(comm, r, next->entries, (int64_t)own.k * own.places, sizeof(top_entry));
        join(board, next);
    }
    for (int c = 0; c < board->k; c++)
        sort_heap(top_k_list(board, c), board->places);
    return true;
}

int top_k_length(const top_k *board, int component, int most) {
    int length = 0;
    while (length < most && length < board->places && top_k_list(board, component)[length].row >= 0)
        length++;
    return length;
}
