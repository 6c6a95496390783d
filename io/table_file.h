/* A table of text that all ranks and threads write together:
 *
 *     SCOPED_BY(table_close) table_file table = {0};
 *     table_begin -> (write to table.pieces, table_flush) ... -> table_end -> output_commit
 *
 * Every call but table_close is collective, and agrees on failure. */
#pragma once

#include "io/output.h"
#include "io/shared_file.h"

#include <stdio.h>

/* Text that one thread has written since the last flush. */
typedef struct {
    FILE *stream;
    char *text;
    size_t size;
} table_piece;

typedef struct {
    shared_file file;
    int64_t size; /* of the file so far */
    int piece_count;
    table_piece *pieces; /* one for each thread */
} table_file;

/* Creates the temporary file of an open output. */
bool table_begin(MPI_Comm comm, int threads, const output *out, table_file *table,
                 parnmf_error *error);

/* Appends the pieces to the file, in the order of ranks and then threads, and empties them. */
bool table_flush(table_file *table, parnmf_error *error);

/* Flushes, syncs and closes the file. */
bool table_end(table_file *table, parnmf_error *error);

/* Accepts {0}. */
void table_close(table_file *table);

/* Writes a tab and a number that is 0 or more, to `digits` significant digits, in any locale. */
void write_number_cell(FILE *out, double value, int digits);
