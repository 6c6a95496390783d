/* Brings the entries of each row together. The rows are cut into buckets of about equal cost, and
 * each rank gets consecutive buckets, which it assembles in as many rounds. A matrix that is read
 * into memory takes one round. */
#pragma once

#include "io/reading/spill_buffer.h"

/* {0} may be freed. */
typedef struct {
    MPI_Comm comm;
    int64_t rounds;
    int64_t *starts; /* each bucket's first row, then the number of rows */
} routing;

/* Collective. Afterwards a spill_buffer has all the entries of its rank's buckets, and no fragment
 * spans two. A bucket has about `bucket_entries` at most. */
bool route_fragments(MPI_Comm comm, spill_buffer *p, int64_t rows, int64_t bucket_entries,
                     routing *r, parnmf_error *error);

/* Collective. The same, in one round, where each rank has read just the rows that it is to keep. */
bool route_in_place(MPI_Comm comm, spill_buffer *p, range own_rows, routing *r,
                    parnmf_error *error);

/* Collective. If the ranks have read about equal runs of whole rows, in order, nothing need move:
 * each bucket is then some consecutive fragments. Otherwise this leaves `r` empty. */
bool route_as_read(MPI_Comm comm, spill_buffer *p, int64_t rows, int64_t bucket_entries, routing *r,
                   parnmf_error *error);

/* This rank's bucket in a round. */
int64_t routing_bucket(const routing *r, int64_t round);
range routing_rows(const routing *r, int64_t round);

/* Over all rounds. */
range routing_all_rows(const routing *r);

void routing_free(routing *r);

/* Local. This rank's rows in a round, canonical. With `consume` the fragments are freed as they are
 * copied, or not copied at all if one of them is the result; without it they can be used again. */
bool assemble_rows(spill_buffer *p, const routing *r, int64_t round, int64_t cols, int threads,
                   parnmf_missing missing, bool consume, csr *rows, parnmf_error *error);

/* Adds each entry of a fragment that lies in `rows` to counts[(row - rows.first) >> bits]. Returns
 * the range of rows that the fragment spans. */
range count_row_entries(const stored_fragment *stored, range rows, int bits, int64_t *counts);
