/* The sweep file: a summary and the consensus components for each k. kept_fits.h has the fits, and
 * docs/stability.md gives the layout. */
#pragma once

#include "base/sweep_summary.h"
#include "io/hdf5/h5.h"
#include "io/output.h"

/* {0} may be freed. */
typedef struct {
    int64_t rows, cols;
    parnmf_loss loss;
    name_list column_names; /* all of them, or none */
    json_t *identity;       /* what decides the fits: their options and the input's fingerprint */
    json_t *origin;         /* how to read the input again: a list of texts for each name */
    json_t *inputs;         /* its files, as valid UTF-8 */
    sweep_summary summary;
    range columns;      /* of which this rank holds the consensus components */
    parnmf_known known; /* as they were given, in those columns; it owns its values */
    int version;        /* of the format, once read */
} sweep_contents;

void sweep_contents_free(sweep_contents *sweep);

/* These are collective. */
bool sweep_save(const output *out, const sweep_contents *sweep, parnmf_error *error);
bool sweep_read(MPI_Comm comm, const char *path, bool with_components, sweep_contents *sweep,
                parnmf_error *error);

/* For `info`: a new object with the shape, the options and the summary. */
json_t *sweep_describe(MPI_Comm comm, const char *path, parnmf_error *error);

/* A new object, as `sweep --json` prints it: "suggested_k" (or null), "reason", "restarts", and
 * "ranks", with the fields of each k_summary under their own names. NaN becomes null. */
json_t *sweep_summary_json(const sweep_summary *summary);

/* Local. A new list of the texts in an array of names, whether they are UTF-8 or not. */
json_t *read_text_list(const h5_file *file, const char *name, parnmf_error *error);
