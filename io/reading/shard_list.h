/* The shards of an input: the format of each, and how the ranks share them. An input in memory is
 * one shard. */
#pragma once

#include "io/reading/reader.h"

/* {0} may be freed. */
typedef struct {
    int count;
    const char **paths;
    name_list path_text;
    int64_t empty_parts; /* that were left out */
    int64_t *formats;    /* indices into matrix_formats */
    bool read_whole;     /* each rank reads shards of its own; otherwise all ranks split each one */
} shard_list;

/* Collective. Checks the input, detects the formats, and calls options->check_size. */
bool shard_list_create(MPI_Comm comm, const parnmf_input *input, const input_options *options,
                       shard_list *list, parnmf_error *error);

void shard_list_free(shard_list *list);
