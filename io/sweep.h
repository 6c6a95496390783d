/* The sweep file: a summary for each k, the consensus parts at each k, and the fits behind them.
 * docs/stability.md gives its layout. */
#pragma once

#include "analysis/sweep_summary.h"
#include "base/integers.h"
#include "base/names.h"

#include <jansson.h>

typedef struct {
    int64_t rows, cols;
    parnmf_loss loss;
    name_list column_names; /* all of them, or none */
    sweep_summary summary;
} sweep_file;

/* Does not communicate. False for any other file, or none. */
bool is_sweep_file(const char *path);

/* Collective. Every rank gets all of it. */
bool sweep_read(MPI_Comm comm, const char *path, sweep_file *sweep, parnmf_error *error);

/* Collective. This rank's range of the columns of the consensus parts at `k`, as runs of k numbers,
 * like a parnmf_slab. The parts sum to 1 and are in the order of k_summary.parts. */
bool sweep_read_parts(MPI_Comm comm, const char *path, int k, range columns, double *values,
                      parnmf_error *error);

/* Accepts {0}. */
void sweep_file_free(sweep_file *sweep);

/* A new object, as `sweep --json` prints it: "suggested_k" (or null), "reason", "restarts", and
 * "ranks", with the fields of each k_summary under their own names. NaN becomes null. */
json_t *sweep_summary_json(const sweep_summary *summary);

/* Collective. For `info`: a new object with the shape, the options and the summary. */
json_t *sweep_describe(MPI_Comm comm, const char *path, parnmf_error *error);
