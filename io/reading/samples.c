#include "io/reading/samples.h"

#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "io/reading/row_names.h"

/* The number from 1 of the shard that a run lies in, or 0 if its names stay. */
static int sample_of(const stored_fragment *run, const range *rows, int shards) {
    for (int i = 0; i < shards; i++)
        if (run->fragment.first >= rows[i].first && run->fragment.first < range_end(rows[i]))
            return i + 1;
    return 0;
}

/* Hashes of this rank's names, below 2^63. A name may carry details, which do not count. */
static int64_t hash_names(spill_buffer *runs, const range *rows, int shards, int64_t *hashes,
                          parnmf_error *error) {
    int64_t count = 0;
    for (stored_fragment *run = runs->fragments; run < runs->fragments + runs->count; run++)
        if (!failed(error) && sample_of(run, rows, shards) && spill_fetch(runs, run, error)) {
            for (int64_t i = 0; i < run->fragment.names.count; i++)
                hashes[count++] =
                    (int64_t)(hash_text(0, bare_name(names_get(&run->fragment.names, i))) >> 1);
            spill_put_back(runs, run, false, error);
        }
    return count;
}

static int compare_hashes(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Collective. Each rank looks for a repeat in its own range of hashes. */
static bool any_name_recurs(MPI_Comm comm, spill_buffer *runs, const range *rows, int shards,
                            parnmf_error *error) {
    int ranks = comm_size(comm);
    SCOPED int64_t *own = allocate(name_runs_count(runs, 0), sizeof *own, error);
    SCOPED int64_t *sent = allocate(ranks + 1, sizeof *sent, error);
    SCOPED int64_t *received = allocate(ranks + 1, sizeof *received, error);
    int64_t count = hash_names(runs, rows, shards, own, error);
    if (!agree(comm, error))
        return false;
    qsort(own, (size_t)count, sizeof *own, compare_hashes);
    for (int r = 0; r <= ranks; r++)
        sent[r] = r < ranks ? lower_bound(own, count, INT64_MAX / ranks * r) : count;
    SCOPED int64_t *hashes = all_to_allv(comm, own, sent, received, sizeof *own, error);
    if (!hashes)
        return false;
    qsort(hashes, (size_t)received[ranks], sizeof *hashes, compare_hashes);
    bool recurs = false;
    for (int64_t i = 1; i < received[ranks]; i++)
        recurs |= hashes[i] == hashes[i - 1];
    return all_reduce_int64(comm, recurs, MPI_MAX);
}

bool number_samples(MPI_Comm comm, spill_buffer *runs, const range *rows, int shards, bool always,
                    parnmf_error *error) {
    if (!always && !any_name_recurs(comm, runs, rows, shards, error))
        return !failed(error);
    SCOPED_BY(spill_free) spill_buffer plain = *runs;
    *runs = spill_create(plain.budget, plain.folder);
    for (int64_t r = 0; r < plain.count && spill_fetch(&plain, &plain.fragments[r], error); r++) {
        stored_fragment *run = &plain.fragments[r];
        int sample = sample_of(run, rows, shards);
        SCOPED_BY(names_free) name_list numbered = {0};
        for (int64_t i = 0; sample && i < run->fragment.names.count && !failed(error); i++) {
            SCOPED char *name =
                format_text(error, "%s_%d", names_get(&run->fragment.names, i), sample);
            if (name)
                names_append(&numbered, name, strlen(name), error);
        }
        name_runs_add(runs, (fragment){.first = run->fragment.first},
                      sample ? &numbered : &run->fragment.names, error);
        spill_discard(&plain, run);
    }
    return agree(comm, error);
}
