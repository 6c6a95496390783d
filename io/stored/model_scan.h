/* A model file as a source of scans, with components that sum to 1 even where the file's do not: in
 * a checkpoint, or in another program's /W and /H. */
#pragma once

#include "analysis/top_k.h"
#include "comm/factor_scan.h"
#include "io/stored/model.h"

/* `SCOPED_BY(scanned_model_close) scanned_model model = {0}`. It must not be copied once open. */
typedef struct {
    model_file file;
    factor_source factors[2]; /* by parnmf_factor, like the scales */
    double *scales[2];        /* what multiplies each stored component; NULL for ones */
} scanned_model;

/* Collective. `weights_too` admits the output of `transform`, which has no H. */
bool scanned_model_open(MPI_Comm comm, const char *path, bool weights_too, scanned_model *model,
                        parnmf_error *error);
void scanned_model_close(scanned_model *model);

/* Local. Fills and finishes a board with the heaviest terms of the first terms->k components, and
 * reads only those. */
bool model_rank_terms(const model_file *model, top_k *terms, parnmf_error *error);
