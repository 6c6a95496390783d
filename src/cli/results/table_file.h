/* A tab-separated table that all ranks write together, and that appears whole or not at all:
 *
 *     SCOPED_BY(table_close) table_file table = {0};
 *     table_open -> table_begin -> (write to table.pieces, table_flush) ... -> table_end
 *     -> output_commit(&table.out)
 *
 * Every call but table_close is collective, and agrees on failure. */
#pragma once

#include "cli/session.h"
#include "io/output.h"

#include <stdio.h>

/* Text that one thread has written since the last flush. */
typedef struct {
    FILE *stream;
    char *text;
    size_t size;
} table_piece;

typedef struct {
    char *path;
    output out;
    bool begun;
    MPI_File file;
    int64_t size;
    int piece_count;
    table_piece *pieces; /* one for each of the session's threads */
} table_file;

/* Claims FOLDER/NAME as an output, which is none of the session's operands. */
bool table_open(session *s, const char *folder, const char *name, bool force, table_file *table);
bool table_begin(session *s, table_file *table);

/* Appends the pieces to the file, in the order of ranks and then threads, and empties them. */
bool table_flush(session *s, table_file *table);

bool table_end(session *s, table_file *table);

/* Collective if the table was begun and not ended. Accepts {0}. */
void table_close(table_file *table);

/* Writes a tab and a number that is 0 or more, to `digits` significant digits. */
void write_number_cell(FILE *out, double value, int digits);
