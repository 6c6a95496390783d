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
static int64_t cut_runs(range lines, const int64_t *offsets, int64_t most_lines,
                        int64_t most_entries, index_run *runs) {
    int64_t count = 0;
    for (int64_t first = 0, end = 0; first < lines.count; first = end, count++) {
        int64_t candidates = min64(most_lines, lines.count - first);
        int64_t fit =
            lower_bound(offsets + first + 1, candidates, offsets[first] + most_entries + 1);
        end = first + max64(fit, 1);
        if (runs)
            runs[count] =
                (index_run){{lines.first + first, end - first}, offsets[end] - offsets[first]};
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
        runs[i] = (load){.count = (double)p->runs[i].lines.count / (double)length,
                         .entries = (double)p->runs[i].entries / (double)max64(entries, 1),
                         .run = i};
    qsort(runs, (size_t)p->count, sizeof *runs, heavier_first);
    for (const load *run = runs; run < runs + p->count; run++)
        p->runs[run->run].group = lightest_group(excess, groups, run);
    return true;
}

bool partition_create(MPI_Comm comm, range lines, const int64_t *offsets, int groups,
                      partition *deal, parnmf_error *error) {
    int64_t all_lines = all_reduce_int64(comm, lines.count, MPI_SUM);
    int64_t all_entries = all_reduce_int64(comm, offsets[lines.count] - offsets[0], MPI_SUM);
    int64_t pieces = groups > 1 ? (int64_t)groups * RUNS_PER_GROUP : 1;
    int64_t most_lines = divide_up(all_lines, pieces),
            most_entries = divide_up(all_entries, pieces);
    int64_t count = cut_runs(lines, offsets, most_lines, most_entries, NULL);
    SCOPED index_run *own = allocate(count, sizeof *own, error);
    cut_runs(lines, offsets, most_lines, most_entries, own);
    deal->runs = all_gather(comm, own, count, sizeof *own, &deal->count, error);
    if (!deal->runs)
        return false;
    assign_runs(deal, all_lines, all_entries, groups, error);
    return agree(comm, error);
}

void partition_free(partition *deal) {
    release(&deal->runs);
}

int64_t *partition_members(const partition *deal, int group, int64_t *count, parnmf_error *error) {
    *count = 0;
    for (const index_run *run = deal->runs; run < deal->runs + deal->count; run++)
        *count += run->group == group ? run->lines.count : 0;
    int64_t *members = allocate(*count, sizeof *members, error), *next = members;
    for (const index_run *run = deal->runs; members && run < deal->runs + deal->count; run++)
        for (int64_t i = 0; run->group == group && i < run->lines.count; i++)
            *next++ = run->lines.first + i;
    return members;
}
