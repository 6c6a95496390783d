/* Unknown cells, which are marked as csr.h says. */
#pragma once

#include "sparse/row_block.h"

/* Takes rows as they were read, where NaN is unknown, and marks them as their `missing` says. */
void mark_unknown(csr *rows);

/* Undoes that, for rows that go into a file. */
void restore_nans(csr *rows);

/* Collective. How many cells are known; a double, since it may pass 2^63. */
double count_known(const row_block *x);

/* Collective. If most cells are marked as unknown, lists the known ones instead, which is less work
 * and loses no digits to subtraction. */
bool list_known_if_fewer(row_block *x, parnmf_error *error);
