/* The components that a round of grow and merge adds to the best model. */
#pragma once

#include "solver/fit.h"

/* k and its spares. */
int grown_count(int k);

/* Fewer than that, or none, if X is very small. */
int spare_count(const nmf_solver *s);

/* Collective. Makes s->trial: the model of s with the spares, ready to iterate. Rounds count
 * from 1. */
bool add_spare_components(nmf_solver *s, int round, uint64_t key, parnmf_error *error);
