/* Files of names, one a line: --vocab, --row-names, and those beside a 10x matrix. Every rank reads
 * the whole file, and no call communicates. */
#pragma once

#include "io/reading/row_names.h"
#include "io/text/lines.h"

enum { WHOLE_LINE = -1 };

/* Appends each line, or its tab-separated field `field` (from 0) or last field if it has fewer. A
 * gensim dictionary is put in the order of its ids. */
bool read_names(const char *path, int field, name_list *names, parnmf_error *error);

/* Keeps a share of the lines on each rank, and counts them all. */
bool read_row_names(MPI_Comm comm, const char *path, spill_buffer *runs, int64_t *count,
                    parnmf_error *error);
