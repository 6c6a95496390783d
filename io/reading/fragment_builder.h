/* For formats that meet their entries one by one: gathers them into fragments, on each thread. */
#pragma once

#include "base/integers.h"
#include "io/reading/reader.h"
#include "io/text/lines.h"

#include <float.h>
#include <math.h>

typedef struct {
    int64_t row, column;
    double value;
} triplet;

typedef struct {
    _Alignas(64) shard *shard; /* a cache line to each thread */
    int thread;
    bool in_sequence; /* rows count from 0 in each block, and ascend */
    triplet *entries;
    int64_t count, capacity;
    name_list names; /* of the block's rows, if in sequence */
    int64_t ends[2]; /* by parnmf_factor: the greatest index seen on an open axis, plus 1 */
    bool saw_index_zero;
} fragment_builder;

/* One for each of the shard's threads, or NULL. */
fragment_builder *builders_create(shard *s, bool in_sequence, parnmf_error *error);

/* Hands over what is left, unless there has been a failure. */
bool builders_finish(fragment_builder *builders, parnmf_error *error);

/* For SCOPED_BY; accepts NULL. */
void builders_free(fragment_builder **builders);

bool builder_make_room(fragment_builder *b, parnmf_error *error);

static inline bool builder_add(fragment_builder *b, triplet entry, parnmf_error *error) {
    if (b->count == b->capacity && !builder_make_room(b, error))
        return false;
    b->entries[b->count++] = entry;
    return true;
}

/* Records an index, as it is written, on an open axis. */
static inline bool builder_see_index(fragment_builder *b, parnmf_factor axis, int64_t index,
                                     const text_block *block, const char *line,
                                     parnmf_error *error) {
    b->ends[axis] = max64(b->ends[axis], index + 1);
    b->saw_index_zero |= index == 0;
    return index > 0 || b->shard->options->index_base != BASE_ONE ||
           fail_at(block, line, error, "index 0, but indices count from 1 (`index_base`)");
}

/* Collective. Gives the shard the shape that the recorded indices show. */
void builders_find_shape(const fragment_builder *builders);

/* In sequence: hands over a block's rows. */
bool builder_end_block(fragment_builder *b, int64_t order, int64_t rows, parnmf_error *error);

/* Compresses entries along the axis on which they have fewer runs. */
bool fragment_from_triplets(const triplet *entries, int64_t count, fragment *p,
                            parnmf_error *error);

/* The check that shard_add makes, for parsers to make first, since they can name the line. */
static inline bool value_passes(const shard *s, double value) {
    return (value <= DBL_MAX && value >= (s->signed_values ? -DBL_MAX : 0)) ||
           (isnan(value) && s->options->missing);
}

/* Whether a parser should hand over an entry with this value. */
static inline bool value_is_kept(const shard *s, double value) {
    return value != 0 || s->options->missing == PARNMF_MISSING_ABSENT;
}

/* What is wrong with a value that does not pass, as the end of a sentence. */
const char *value_fault(double value);
