/* A synthetic corpus as a matrix file, made and written a batch of rows at a time. */
#pragma once

#include "io/output.h"
#include "sparse/planted.h"

/* Collective. Writes and commits the matrix and, unless `factors` is NULL, the true /W and /H. */
bool planted_save(const planted_corpus *corpus, int threads, const output *matrix,
                  const output *factors, parnmf_error *error);
