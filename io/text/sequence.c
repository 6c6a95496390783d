#include "io/text/sequence.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"

static int compare_orders(const void *left, const void *right) {
    const block_count *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

bool sequence_create(MPI_Comm comm, const block_count *mine, int64_t count, sequence *s,
                     parnmf_error *error) {
    SCOPED block_count *all = all_gather(comm, mine, count, sizeof *mine, &s->blocks, error);
    if (!all)
        return false;
    s->orders = allocate(s->blocks, sizeof(int64_t), error);
    s->starts = allocate(s->blocks + 1, sizeof(int64_t), error);
    if (!agree(comm, error))
        return false;
    qsort(all, (size_t)s->blocks, sizeof *all, compare_orders);
    for (int64_t i = 0; i < s->blocks; i++) {
        s->orders[i] = all[i].order;
        s->starts[i] = all[i].count;
    }
    s->total = sizes_to_offsets(s->starts, s->blocks);
    return true;
}

typedef struct {
    int64_t (*count_items)(const text_block *block);
    block_count *counts;
    int64_t blocks, capacity;
    pthread_mutex_t lock;
} counting;

static bool count_block(const text_block *block, void *context, parnmf_error *error) {
    counting *c = context;
    block_count counted = {block->order, c->count_items(block)};
    pthread_mutex_lock(&c->lock);
    if (reserve(&c->counts, &c->capacity, c->blocks + 1, sizeof counted, error))
        c->counts[c->blocks++] = counted;
    pthread_mutex_unlock(&c->lock);
    return !failed(error);
}

bool sequence_of_blocks(text_file *file, MPI_Comm comm, int threads,
                        int64_t (*count_items)(const text_block *block), sequence *s,
                        parnmf_error *error) {
    counting c = {count_items, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (text_scan(file, comm, threads, count_block, &c, error))
        sequence_create(comm, c.counts, c.blocks, s, error);
    free(c.counts);
    return !failed(error);
}

int64_t sequence_start(const sequence *s, int64_t order) {
    return s->starts[lower_bound(s->orders, s->blocks, order)];
}

void sequence_free(sequence *s) {
    free(s->orders);
    free(s->starts);
    *s = (sequence){0};
}
