/* The reading of one file, around its format's own part. */
#pragma once

#include "io/reading/row_names.h"
#include "io/reading/spill_buffer.h"
#include "io/reading/statistics.h"

/* A dimension up to this is believed; a larger one must be borne out by the entries. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* empty rows would take all of a fuzzer's time */
enum { TRUSTED_DIMENSION = 1 << 10 };
#else
enum { TRUSTED_DIMENSION = 1 << 25 };
#endif
enum { DIMENSION_PER_ENTRY = 100 };

static inline int64_t dimension_limit(int64_t entries) {
    return TRUSTED_DIMENSION + DIMENSION_PER_ENTRY * entries;
}

/* Where a shard's pieces go. */
typedef struct piece_sink {
    spill_buffer *spill, *row_names;
    matrix_statistics
        *statistics; /* unless NULL, pieces of whole rows are counted here, and not kept */
    int64_t first_piece, first_run; /* where the shard begins in the two piles */
    bool has_row_names, turned;     /* set by shard_read */
} piece_sink;

/* Collective. Reads a shard whose given part is filled in but for the key tables. Its pieces and
 * the names of its rows then have plain indices, from 0, and the orientation that the options ask
 * for, as do its shape and flags. */
bool shard_read(shard *s, const matrix_format *format, parnmf_error *error);

void shard_free(shard *s);
