/* Reading one shard: its format's own part, then numbering its rows and keys, and --transpose. */
#pragma once

#include "io/reading/row_names.h"

/* A dimension up to this is believed; a larger one needs entries in proportion. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* empty rows would take all of a fuzzer's time */
enum { TRUSTED_DIMENSION = 1 << 10 };
#else
enum { TRUSTED_DIMENSION = 1 << 25 };
#endif
enum { DIMENSION_PER_ENTRY = 100 };

static inline int64_t dimension_limit(int64_t entries) {
    return TRUSTED_DIMENSION + DIMENSION_PER_ENTRY * entries;
}

/* Collective. Reads a shard whose given part is filled in but for the key tables. Its fragments and
 * the names of its rows then have plain indices, from 0, and the orientation that the options ask
 * for, as do its shape and flags. */
bool shard_read(shard *s, const matrix_format *format, parnmf_error *error);

void shard_free(shard *s);
