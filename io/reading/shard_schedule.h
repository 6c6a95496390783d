/* Which ranks read which shard: all of them each one, or each its own, in waves. */
#pragma once

#include "io/reading/shard.h"

/* Local, with the same outcome on every rank. A rank that had no part in reading the shard has no
 * pieces of it, but knows its shape, its flags and its columns' names. */
typedef bool (*shard_taker)(shard *s, void *context, parnmf_error *error);

/* Collective. Reads each file as a shard like `pattern`, which has its given part but for the path,
 * and hands them to `take` in order. */
bool read_shards(const shard *pattern, const matrix_format *first_format, int count,
                 const char *const *paths, shard_taker take, void *context, parnmf_error *error);
