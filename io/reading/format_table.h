/* The reader table: which format a file has. */
#pragma once

#include "io/reading/reader.h"

/* Collective. The row for a file: the one named `wanted`, or if that is NULL the first that
 * recognizes it. Returns -1 on failure. */
int format_choose(MPI_Comm comm, const char *path, const char *wanted, parnmf_error *error);

const matrix_format *format_at(int row);

/* For formats that tell a file by its first lines: the line after the one at `line`, or NULL. Only
 * lines that end in '\n' count. head_first_line is NULL if the head has none. */
const char *head_first_line(const file_head *head);
const char *head_next_line(const file_head *head, const char *line);

/* Whether the extension is one of the words of `list`, such as " mtx mm ". */
bool has_extension(const file_head *head, const char *list);

/* Whether it is named as CSV or TSV is, or its lines are fields of numbers and no documents. */
bool looks_delimited(const file_head *head);
