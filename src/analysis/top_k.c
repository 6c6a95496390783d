#include "analysis/top_k.h"

#include "base/memory.h"
#include "comm/collective.h"

#include <float.h>
#include <math.h>

bool top_k_create(top_k *top, int k, int places, parnmf_error *error) {
    *top = (top_k){k, places, allocate((int64_t)k * places, sizeof(top_entry), error),
                   allocate(k, sizeof(double), error)};
    if (!top->entries || !top->thresholds)
        return false;
    for (int64_t i = 0; i < (int64_t)k * places; i++)
        top->entries[i] = (top_entry){.score = -DBL_MAX, .row = -1};
    for (int c = 0; c < k; c++)
        top->thresholds[c] = places > 0 ? -DBL_MAX : HUGE_VAL;
    return true;
}

void top_k_free(top_k *top) {
    release(&top->entries);
    release(&top->thresholds);
}

static bool beats(const top_entry *a, const top_entry *b) {
    if (a->score != b->score)
        return a->score > b->score;
    return a->weight != b->weight ? a->weight > b->weight : a->row < b->row;
}

/* Puts an entry in the place of the heap's worst, and lets it sink. */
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

void top_k_offer(top_k *top, int component, top_entry candidate) {
    top_entry *heap = top_k_list(top, component);
    if (top->places > 0 && candidate.weight > 0 && beats(&candidate, heap)) {
        replace_worst(heap, top->places, candidate);
        top->thresholds[component] = heap->score;
    }
}

static void merge_heaps(void *context, void *entries) {
    top_k *top = context, other = {top->k, top->places, entries};
    for (int c = 0; c < top->k; c++)
        for (int place = 0; place < top->places; place++)
            top_k_offer(top, c, top_k_list(&other, c)[place]);
}

static void sort_heap(top_entry *heap, int size) {
    for (int last = size - 1; last > 0; last--) {
        top_entry worst = heap[0];
        replace_worst(heap, last, heap[last]);
        heap[last] = worst;
    }
}

bool top_k_finish(MPI_Comm comm, top_k *top, parnmf_error *error) {
    if (!all_merge(comm, top->entries, (int64_t)top->k * top->places, sizeof(top_entry),
                   merge_heaps, top, error))
        return false;
    for (int c = 0; c < top->k; c++)
        sort_heap(top_k_list(top, c), top->places);
    return true;
}

int top_k_length(const top_k *top, int component, int most) {
    int length = 0;
    while (length < most && length < top->places && top_k_list(top, component)[length].row >= 0)
        length++;
    return length;
}
