/* The reading of one file, around its format's own part. */
#pragma once

#include "io/census.h"
#include "io/pile.h"
#include "io/row_names.h"

/* A dimension up to this is believed; a larger one must be borne out by the entries. */
enum { TRUSTED_DIMENSION = 1 << 25 };

/* Where a shard's pieces go. */
typedef struct piece_sink {
    pile *pile;
    matrix_census *census; /* unless NULL, pieces of whole rows are counted here, and not kept */
} piece_sink;

/* Collective. Reads a shard whose given part is filled in but for the key tables. Its pieces then
 * have plain indices and the orientation that the options ask for, as do its shape and flags, and
 * the names of its rows are in `row_names`. */
bool shard_read(shard *s, const matrix_format *format, scattered_names *row_names,
                parnmf_error *error);

void shard_free(shard *s);
