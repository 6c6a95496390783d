/* The files that an input's paths stand for, where Spark, Hadoop or Dask wrote them. */
#pragma once

#include "io/reading/reader.h"

/* Whether its extension is that of a matrix or of records. */
bool is_named_as_data(const char *name);

/* Local. Appends the paths of the shards. A folder of parts is replaced by those. Markers such as
 * _SUCCESS are left out, and so are parts with no rows, which `empty` counts. */
bool find_parts(const parnmf_input *input, const input_options *options, name_list *paths,
                int64_t *empty, parnmf_error *error);
