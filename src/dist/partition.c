#include "dist/partition.h"

#include "base/memory.h"
#include "comm/collective.h"

#include <math.h>

enum { RUNS_PER_GROUP = 64 };

typedef struct {
    double count, entries; /* as shares of the whole */
    int64_t run;
} load;

/* Returns the number of runs, and stores them unless `runs` is NULL. */
static int64_t cut_runs(const nonempty_list *list, int64_t most_count, int64_t most_entries,
                        int rank, index_run *runs) {
    const int64_t *offsets = list->offsets;
    int64_t count = 0;
    for (int64_t first = 0, end = 0; first < list->count; first = end, count++) {
        int64_t fitting = lower_bound(offsets + first + 1, min64(most_count, list->count - first),
                                      offsets[first] + most_entries + 1);
        end = first + max64(fitting, 1);
        if (runs)
            runs[count] = (index_run){.span = {first, end - first},
                                      .entries = offsets[end] - offsets[first],
                                      .rank = rank};
    }
    return count;
}

static int heavier_first(const void *left, const void *right) {
    const load *a = left, *b = right;
    double difference = (b->count + b->entries) - (a->count + a->entries);
    return difference != 0 ? (difference > 0) - (difference < 0)
                           : (a->run > b->run) - (a->run < b->run);
}

/* Recursive bisection of the groups: a run goes to the half where it adds less to the sum of
 * squared loads. excess[middle] is the mean load of the half below `middle`, less that above. */
static int lightest_group(load *excess, int groups, const load *run) {
    int low = 0;
    for (int high = groups; high - low > 1;) {
        int middle = (low + high) / 2;
        bool below = excess[middle].count * run->count + excess[middle].entries * run->entries <= 0;
        double share = below ? 1.0 / (middle - low) : -1.0 / (high - middle);
        excess[middle].count += share * run->count;
        excess[middle].entries += share * run->entries;
        *(below ? &high : &low) = middle;
    }
    return low;
}

/* The heaviest runs go first, and the light ones then even out what they left. */
static bool assign_runs(const partition *p, int64_t length, int64_t entries, int groups,
                        parnmf_error *error) {
    SCOPED load *runs = allocate(p->count, sizeof *runs, error);
    SCOPED load *excess = allocate_zeroed(groups, sizeof *excess, error);
    if (!runs || !excess)
        return false;
    for (int64_t i = 0; i < p->count; i++)
        runs[i] = (load){.count = (double)p->runs[i].span.count / (double)length,
                         .entries = (double)p->runs[i].entries / (double)entries,
                         .run = i};
    qsort(runs, (size_t)p->count, sizeof *runs, heavier_first);
    for (const load *run = runs; run < runs + p->count; run++)
        p->runs[run->run].group = lightest_group(excess, groups, run);
    return true;
}

bool partition_create(MPI_Comm comm, const nonempty_list *list, int groups, partition *p,
                      parnmf_error *error) {
    int rank = comm_rank(comm);
    int64_t length = all_reduce_int64(comm, list->count, MPI_SUM);
    int64_t entries = all_reduce_int64(comm, list->offsets[list->count], MPI_SUM);
    int64_t pieces = groups > 1 ? (int64_t)groups * RUNS_PER_GROUP : 1;
    int64_t most_count = divide_up(length, pieces), most_entries = divide_up(entries, pieces);
    int64_t count = cut_runs(list, most_count, most_entries, rank, NULL);
    SCOPED index_run *own = allocate(count, sizeof *own, error);
    cut_runs(list, most_count, most_entries, rank, own);
    p->runs = all_gather(comm, own, count, sizeof *own, &p->count, error);
    if (p->runs && assign_runs(p, length, entries, groups, error)) {
        for (int64_t from = 0, to = 0; to < count; from++)
            if (p->runs[from].rank == rank)
                p->runs[to++] = p->runs[from];
        p->count = count;
    }
    return agree(comm, error);
}

void partition_free(partition *p) {
    release(&p->runs);
}
