/* A matrix of single precision again in double, for work that single cannot finish. The values are
 * the rounded ones; it is the arithmetic on them that gains. */
#pragma once

#include "dist/layout.h"

/* Collective. Whether every node has room for the copy, and for a W and an H of k components. */
bool double_copy_fits(const dist_matrix *matrix, int k);

/* Collective. It borrows the axes of `matrix`. NULL on failure. */
dist_matrix *double_copy_create(const dist_matrix *matrix, parnmf_error *error);

/* Accepts NULL. */
void double_copy_destroy(dist_matrix **copy);
