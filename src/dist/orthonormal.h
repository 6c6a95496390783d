#pragma once

#include "dist/workspace.h"

/* Collective. Replaces the owned rows of a tall factor A = U diag(sigma) V' with U. `sigma` takes k
 * values, descending; `right` takes V, k x k by rows. Directions that are lost in rounding get a
 * sigma and a column of zeros. `gram` is A'A, as factor_gram gave it. */
bool factor_orthonormalize(const dist_factor *factor, double *gram, bool exact, double *sigma,
                           double *right, parnmf_error *error);

/* Local. A symmetric matrix's eigenvalues, descending, and its eigenvectors as columns. */
bool decompose_gram(int k, const double *gram, double *values, double *vectors,
                    parnmf_error *error);
