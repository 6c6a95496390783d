/* Numbers the items (rows, lines or values) of a file whose blocks were read in any order: a prefix
 * sum over the blocks of all ranks. */
#pragma once

#include "io/text/lines.h"

typedef struct {
    int64_t order, count;
} block_count;

/* {0} is empty. */
typedef struct {
    int64_t blocks;
    int64_t *orders, *starts;
    int64_t total;
} sequence;

/* Collective, and begins by agreeing. */
bool sequence_create(MPI_Comm comm, const block_count *mine, int64_t count, sequence *s,
                     parnmf_error *error);

/* Collective, and begins by agreeing. The same by a pass over the rest of a file, which uses it up
 * only if it is compressed. */
bool sequence_of_blocks(text_file *file, MPI_Comm comm, int threads,
                        int64_t (*count_items)(const text_block *block), sequence *s,
                        parnmf_error *error);

/* The number of items before a block. */
int64_t sequence_start(const sequence *s, int64_t order);

void sequence_free(sequence *s);
