#pragma once

#include "base/error.h"

/* Collective. Inverts in place a k x k Gram matrix that every rank has. False on all ranks on
 * failure, and also, with no error, if the matrix is not positive definite. */
bool invert_gram(MPI_Comm comm, int k, double *gram, parnmf_error *error);
