#pragma once

#include "base/error.h"

/* How many times its last step a row may still be from its solution, under HALS with this Gram
 * matrix, whose rows lie `stride` apart. It is near 1 for distinct components, and huge for
 * parallel ones. A step alone cannot tell: along nearly parallel components it is tiny from the
 * first. Local. */
double steps_to_go(const double *gram, int k, int stride, parnmf_error *error);
