#include "io/reading/routing.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/fragment_builder.h"

#include <string.h>

enum {
    MAX_BINS = 1 << 16,
    /* Entries that a rank sends at a time. Few stay in the cache, but each bucket needs enough. */
    SLICE_PER_BUCKET = 1 << 15,
    MAX_SLICE = 1 << 20
};

/* Entries in each run of 2^shift rows. */
typedef struct {
    int shift;
    int64_t bins;
    int64_t *entries;
} row_histogram;

/* Also finds the rows that each fragment spans. */
static void fill_histogram(spill_buffer *p, const row_histogram *h, parnmf_error *error) {
    for (int64_t i = 0; i < p->count; i++) {
        stored_fragment *stored = &p->fragments[i];
        if (stored->entries == 0) {
            spill_discard(p, stored);
        } else if (spill_fetch(p, stored, error)) {
            stored->rows = count_row_entries(stored, (range){0, INT64_MAX}, h->shift, h->entries);
            spill_put_back(p, stored, false, error);
        }
    }
}

/* Cuts the rows into buckets of equal cost. A row costs as much as an entry, for its offset. */
static void cut_evenly(const row_histogram *h, int64_t rows, int64_t cost, int64_t buckets,
                       int64_t *starts) {
    int64_t bin = 0, below = 0;
    for (int64_t b = 0; b < buckets; b++) {
        while (bin < h->bins && below < even_share(cost, buckets, b).first)
            below += h->entries[bin++] + (1LL << h->shift);
        starts[b] = min64(bin << h->shift, rows);
    }
    starts[buckets] = rows;
}

/* If the ranks have read about equal runs of rows, in order, the cuts stay where they are. */
static void keep_cuts_if_ordered(const routing *r, const spill_buffer *p, int64_t all_entries) {
    int ranks = comm_size(r->comm);
    int64_t low = INT64_MAX, high = 0, entries = 0;
    for (int64_t i = 0; i < p->count; i++)
        if (p->fragments[i].entries > 0) {
            low = min64(low, p->fragments[i].rows.first);
            high = max64(high, range_end(p->fragments[i].rows) - 1);
            entries += p->fragments[i].entries;
        }
    int64_t high_below = reduce_below(r->comm, high, MPI_MAX);
    bool ordered = entries > 0 && (comm_rank(r->comm) == 0 || high_below <= low);
    bool balanced = entries <= 3 * all_entries / ranks / 2;
    if (all_reduce_int64(r->comm, ordered && balanced, MPI_MIN)) {
        MPI_Allgather(&low, 1, MPI_INT64_T, r->starts, 1, MPI_INT64_T, r->comm);
        r->starts[0] = 0;
    }
}

static bool choose_buckets(routing *r, spill_buffer *p, int64_t rows, int64_t bucket_entries,
                           parnmf_error *error) {
    row_histogram h = {0};
    while (rows >> h.shift >= MAX_BINS)
        h.shift++;
    h.bins = (rows >> h.shift) + 1;
    SCOPED int64_t *entries = h.entries = allocate_zeroed(h.bins, sizeof *entries, error);
    if (entries)
        fill_histogram(p, &h, error);
    if (!agree(r->comm, error) || !entries)
        return false;
    all_reduce(r->comm, entries, h.bins, MPI_INT64_T, MPI_SUM);
    int64_t total = 0, ranks = comm_size(r->comm);
    for (int64_t bin = 0; bin < h.bins; bin++)
        total += entries[bin];
    r->rounds = 1 + (total + rows) / ranks / bucket_entries;
    r->starts = allocate(r->rounds * ranks + 1, sizeof(int64_t), error);
    if (!agree(r->comm, error))
        return false;
    cut_evenly(&h, rows, total + rows, r->rounds * ranks, r->starts);
    if (r->rounds == 1)
        keep_cuts_if_ordered(r, p, total);
    return true;
}

/* The last of `count` starts, `stride` apart, that is at most `row`. It does not branch on the row,
 * since rows may come in any order. */
static int64_t find_start(const int64_t *starts, int64_t count, int64_t stride, int64_t row) {
    int64_t low = 0;
    for (; count > 1; count -= count / 2)
        low += starts[(low + count / 2) * stride] <= row ? count / 2 : 0;
    return low;
}

/* Sends the entries to their buckets, a slice at a time. */
typedef struct {
    const routing *routing;
    spill_buffer *spill;
    int64_t ranks, buckets, bucket_entries;
    int64_t next_fragment, next_entry, fragment_count; /* among the fragments that were read */
} mover;

/* Whether the fragment lies within one of this rank's buckets, which it then notes. */
static bool stays(const mover *m, stored_fragment *stored) {
    if (stored->entries == 0)
        return true;
    stored->bucket = find_start(m->routing->starts, m->buckets, 1, stored->rows.first);
    return stored->bucket / m->routing->rounds == comm_rank(m->routing->comm) &&
           range_end(stored->rows) <= m->routing->starts[stored->bucket + 1];
}

static void unpack(const stored_fragment *stored, range entries, triplet *out) {
    const fragment *p = &stored->fragment;
    int64_t major = lower_bound(p->matrix.offsets, p->matrix.rows, entries.first + 1) - 1;
    for (int64_t i = entries.first; i < range_end(entries); i++) {
        while (p->matrix.offsets[major + 1] <= i)
            major++;
        int64_t major_at = major_index(p, major),
                minor_at = stored->fragment.shift + csr_column(&p->matrix, i);
        *out++ = (triplet){p->by_column ? minor_at : major_at, p->by_column ? major_at : minor_at,
                           csr_value(&p->matrix, i)};
    }
}

/* Fills the slice with the next entries that must move, and returns their count. */
static int64_t take_slice(mover *m, triplet *slice, int64_t capacity, parnmf_error *error) {
    int64_t count = 0;
    while (count < capacity && m->next_fragment < m->fragment_count) {
        stored_fragment *stored = &m->spill->fragments[m->next_fragment];
        if (!stays(m, stored)) {
            if (m->next_entry == 0 && !spill_fetch(m->spill, stored, error))
                return 0;
            range taken = {m->next_entry, min64(capacity - count, stored->entries - m->next_entry)};
            unpack(stored, taken, slice + count);
            count += taken.count;
            m->next_entry = range_end(taken);
            if (m->next_entry < stored->entries)
                break;
            spill_discard(m->spill, stored);
        }
        m->next_fragment++;
        m->next_entry = 0;
    }
    return count;
}

/* A stable counting sort into a new array, by rank or else by round. */
static triplet *group(const mover *m, const triplet *entries, int64_t count, bool by_rank,
                      int64_t *offsets, parnmf_error *error) {
    int64_t groups = by_rank ? m->ranks : m->routing->rounds;
    SCOPED int32_t *keys = allocate(count, sizeof *keys, error);
    triplet *grouped = keys ? allocate(count, sizeof *grouped, error) : NULL;
    if (!grouped)
        return NULL;
    memset(offsets, 0, (size_t)(groups + 2) * sizeof *offsets);
    const int64_t *starts = m->routing->starts + (by_rank ? 0 : routing_bucket(m->routing, 0));
    int64_t stride = by_rank ? m->routing->rounds : 1;
    for (int64_t i = 0; i < count; i++) {
        keys[i] = (int32_t)find_start(starts, groups, stride, entries[i].row);
        offsets[keys[i] + 1]++;
    }
    sizes_to_offsets(offsets + 1, groups);
    for (int64_t i = 0; i < count; i++)
        grouped[offsets[keys[i] + 1]++] = entries[i];
    return grouped;
}

static bool keep(const mover *m, int64_t round, const triplet *entries, int64_t count,
                 parnmf_error *error) {
    stored_fragment stored = {.bucket = routing_bucket(m->routing, round),
                              .rows = routing_rows(m->routing, round)};
    return count == 0 || (fragment_from_triplets(entries, count, &stored.fragment, error) &&
                          spill_add(m->spill, &stored, error));
}

static bool keep_by_round(const mover *m, const triplet *entries, int64_t count,
                          parnmf_error *error) {
    SCOPED int64_t *offsets = allocate(m->routing->rounds + 2, sizeof *offsets, error);
    SCOPED triplet *grouped = offsets ? group(m, entries, count, false, offsets, error) : NULL;
    for (int64_t round = 0; grouped && round < m->routing->rounds; round++)
        if (!keep(m, round, grouped + offsets[round], offsets[round + 1] - offsets[round], error))
            return false;
    return grouped != NULL;
}

/* With a fragment for each sender, fragments can be put in the file's order, and rows need no
 * sorting. */
static bool keep_arrivals(const mover *m, const triplet *entries, const int64_t *offsets,
                          parnmf_error *error) {
    if (m->routing->rounds > 1)
        return keep_by_round(m, entries, offsets[m->ranks], error);
    for (int64_t r = 0; r < m->ranks; r++)
        if (!keep(m, 0, entries + offsets[r], offsets[r + 1] - offsets[r], error))
            return false;
    return true;
}

/* Collective. The most entries that any rank would receive. */
static int64_t fullest_receiver(const mover *m, const int64_t *sent, int64_t *totals) {
    int64_t most = 0;
    memcpy(totals, sent, (size_t)(m->ranks + 1) * sizeof *sent);
    all_reduce(m->routing->comm, totals, m->ranks + 1, MPI_INT64_T, MPI_SUM);
    for (int64_t r = 0; r < m->ranks; r++)
        most = max64(most, totals[r + 1] - totals[r]);
    return most;
}

/* Collective. Sends the entries at once, or in halves if some rank would get more than a bucket. */
static bool send_entries(const mover *m, const triplet *entries, int64_t count,
                         parnmf_error *error) {
    MPI_Comm comm = m->routing->comm;
    SCOPED int64_t *sent = allocate(m->ranks + 2, sizeof *sent, error);
    SCOPED int64_t *received = allocate(m->ranks + 1, sizeof *received, error);
    SCOPED triplet *outgoing = failed(error) ? NULL : group(m, entries, count, true, sent, error);
    if (!agree(comm, error))
        return false;
    if (fullest_receiver(m, sent, received) > m->bucket_entries + m->ranks) {
        release(&outgoing);
        return send_entries(m, entries, count / 2, error) &&
               send_entries(m, entries + count / 2, count - count / 2, error);
    }
    SCOPED triplet *arrived = all_to_allv(comm, outgoing, sent, received, sizeof *arrived, error);
    release(&outgoing);
    if (arrived)
        keep_arrivals(m, arrived, received, error);
    return agree(comm, error);
}

bool route_fragments(MPI_Comm comm, spill_buffer *p, int64_t rows, int64_t bucket_entries,
                     routing *r, parnmf_error *error) {
    *r = (routing){.comm = comm};
    if (!choose_buckets(r, p, rows, bucket_entries, error))
        return false;
    mover m = {.routing = r,
               .spill = p,
               .ranks = comm_size(comm),
               .buckets = r->rounds * comm_size(comm),
               .bucket_entries = bucket_entries,
               .fragment_count = p->count};
    int64_t moving = 0;
    for (int64_t i = 0; i < p->count; i++)
        moving += stays(&m, &p->fragments[i]) ? 0 : p->fragments[i].entries;
    moving = all_reduce_int64(comm, moving, MPI_MAX);
    int64_t capacity = min64(min64(moving, 1 + bucket_entries / 2),
                             min64(MAX_SLICE, SLICE_PER_BUCKET * m.buckets));
    SCOPED triplet *slice = allocate(capacity, sizeof *slice, error);
    for (int64_t moved = 0; moved < moving; moved += capacity) {
        int64_t count = slice ? take_slice(&m, slice, capacity, error) : 0;
        if (m.ranks == 1 ? failed(error) || !keep_by_round(&m, slice, count, error)
                         : !send_entries(&m, slice, count, error))
            return false;
    }
    return agree(comm, error);
}

bool route_in_place(MPI_Comm comm, spill_buffer *p, range own_rows, routing *r,
                    parnmf_error *error) {
    *r = (routing){comm, 1, allocate_zeroed(comm_size(comm) + 1, sizeof(int64_t), error)};
    if (!agree(comm, error))
        return false;
    int64_t end = range_end(own_rows);
    MPI_Allgather(&end, 1, MPI_INT64_T, r->starts + 1, 1, MPI_INT64_T, comm);
    for (int64_t i = 0; i < p->count; i++) {
        const fragment *given = &p->fragments[i].fragment;
        p->fragments[i].bucket = routing_bucket(r, 0);
        p->fragments[i].rows =
            given->by_column ? own_rows : (range){given->first, given->matrix.rows};
    }
    return true;
}

static int by_first_row(const void *left, const void *right) {
    const fragment *a = left, *b = right;
    return a->first != b->first
               ? (a->first > b->first) - (a->first < b->first)
               : (a->matrix.rows > b->matrix.rows) - (a->matrix.rows < b->matrix.rows);
}

/* Collective. Sorts the fragments, and tells whether the ranks' follow each other without a gap. */
static bool lie_in_order(MPI_Comm comm, spill_buffer *p, int64_t rows) {
    int64_t own_rows = 0, entries = 0;
    for (int64_t i = 0; i < p->count; i++) {
        own_rows += p->fragments[i].fragment.matrix.rows;
        entries += p->fragments[i].entries;
    }
    if (p->count > 0)
        qsort(p->fragments, (size_t)p->count, sizeof *p->fragments, by_first_row);
    bool ordered = all_reduce_int64(comm, own_rows, MPI_SUM) == rows;
    ordered &= entries <= 3 * all_reduce_int64(comm, entries, MPI_SUM) / comm_size(comm) / 2;
    for (int64_t i = 0, next = sum_below(comm, own_rows); i < p->count; i++) {
        const fragment *f = &p->fragments[i].fragment;
        ordered &= !f->by_column && !f->indices && f->first == next;
        next += f->matrix.rows;
    }
    return all_reduce_int64(comm, ordered && p->count > 0, MPI_MIN);
}

/* A fragment that lies in the input file is a bucket of its own, so that it can stay there. */
bool route_as_read(MPI_Comm comm, spill_buffer *p, int64_t rows, int64_t bucket_entries, routing *r,
                   parnmf_error *error) {
    if (!lie_in_order(comm, p, rows))
        return true;
    int64_t count = 0, cost = 0;
    for (stored_fragment *stored = p->fragments; stored < p->fragments + p->count; stored++) {
        stored->rows = (range){stored->fragment.first, stored->fragment.matrix.rows};
        int64_t own_cost = stored->entries + stored->rows.count;
        bool begins =
            count == 0 || stored->fragment.origin.path || cost + own_cost > bucket_entries;
        cost = own_cost + (begins ? 0 : cost);
        count += begins;
        stored->bucket = count - 1;
    }
    *r = (routing){comm, all_reduce_int64(comm, count, MPI_MAX)};
    int64_t buckets = r->rounds * comm_size(comm);
    r->starts = allocate_zeroed(buckets + 1, sizeof(int64_t), error);
    if (!agree(comm, error))
        return false;
    for (stored_fragment *stored = p->fragments; stored < p->fragments + p->count; stored++) {
        stored->bucket = routing_bucket(r, stored->bucket);
        r->starts[stored->bucket + 1] += stored->rows.count;
    }
    all_reduce(comm, r->starts, buckets + 1, MPI_INT64_T, MPI_SUM);
    for (int64_t b = 0; b < buckets; b++)
        r->starts[b + 1] += r->starts[b];
    return true;
}

int64_t routing_bucket(const routing *r, int64_t round) {
    return comm_rank(r->comm) * r->rounds + round;
}

range routing_rows(const routing *r, int64_t round) {
    const int64_t *start = r->starts + routing_bucket(r, round);
    return (range){start[0], start[1] - start[0]};
}

range routing_all_rows(const routing *r) {
    const int64_t *start = r->starts + routing_bucket(r, 0);
    return (range){start[0], start[r->rounds] - start[0]};
}

void routing_free(routing *r) {
    release(&r->starts);
}
