/* A rank's prepared rows on the disk, for a task that passes over them many times. Those of a
 * matrix file that need no preparation stay in that file. All others go to a temporary one. */
#pragma once

#include "io/reading/row_stream.h"

/* Collective. Takes all the stream's batches, and makes them the source of the dataset's block. */
bool row_store_fill(row_stream *stream, dataset *data, parnmf_error *error);

/* Collective. Moves the rows of a dataset that owns them from memory to a temporary file. */
bool row_store_take_over(dataset *data, const char *folder, parnmf_error *error);

/* Accepts NULL. */
void row_store_destroy(row_store *store);
