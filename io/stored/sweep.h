/* The sweep file: a summary and the consensus components for each k. io/stored/kept_fits.h has the
 * fits. docs/stability.md gives its layout. */
#pragma once

#include "analysis/consensus.h"
#include "analysis/sweep_fit.h"
#include "analysis/sweep_summary.h"
#include "comm/factor_scan.h"
#include "io/hdf5/h5.h"

typedef struct {
    int64_t rows, cols;
    parnmf_loss loss;
    name_list column_names; /* all of them, or none */
    json_t *job;            /* what decides the fits: their options and the input's fingerprint */
    name_list command;      /* the folder that it was made in, then the command's words */
    sweep_summary summary;
    int version; /* of the format, once read */
} sweep_file;

/* Collective. Every rank gets all of it. */
bool sweep_read(MPI_Comm comm, const char *path, sweep_file *sweep, parnmf_error *error);

/* The consensus components at one k. They sum to 1 and are in the order of k_summary.components.
 * `SCOPED_BY(sweep_components_close) sweep_components components = {0}`. It must not be copied once
 * open. */
typedef struct {
    h5_file file;
    h5_array h;
    factor_source source;
} sweep_components;

/* Collective. */
bool sweep_components_open(MPI_Comm comm, const char *path, int k, int64_t cols,
                           sweep_components *components, parnmf_error *error);
void sweep_components_close(sweep_components *components);

/* Collective. Fills what consensus_refit needs of the model at one of the sweep's k. */
bool sweep_read_consensus(MPI_Comm comm, const char *path, const sweep_file *sweep,
                          const k_summary *at, consensus_model *model, parnmf_error *error);

/* Accepts {0}. */
void sweep_file_free(sweep_file *sweep);

/* Collective. Writing: h5_create, sweep_write_components for each k, sweep_write, h5_finish.
 * `components` is laid out like those of `best`. */
bool sweep_write_components(const h5_file *file, int k, int64_t cols, const float *components,
                            const restart_record *best, parnmf_error *error);
bool sweep_write(const h5_file *file, const sweep_file *sweep, parnmf_error *error);

/* Collective. Writes components, k x cols, from each rank's k x columns.count. */
bool write_component_columns(const h5_file *file, const char *name, int k, int64_t cols,
                             range columns, const float *components, parnmf_error *error);

/* A new object, as `sweep --json` prints it: "suggested_k" (or null), "reason", "restarts", and
 * "ranks", with the fields of each k_summary under their own names. NaN becomes null. */
json_t *sweep_summary_json(const sweep_summary *summary);

/* Collective. For `info`: a new object with the shape, the options and the summary. */
json_t *sweep_describe(MPI_Comm comm, const char *path, parnmf_error *error);
