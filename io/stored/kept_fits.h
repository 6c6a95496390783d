/* The finished fits of a sweep: a file each, in the folder SWEEP.fits. A file appears whole or not
 * at all and never changes, so groups of ranks write side by side and a kill damages nothing. The
 * caller holds the sweep's output open, which keeps other jobs out. */
#pragma once

#include "base/fit_records.h"
#include "comm/factor_scan.h"
#include "io/hdf5/h5.h"
#include "io/output.h"

/* {0} may be closed. */
typedef struct {
    char *folder;
    bool tidies;        /* on the first rank */
    json_t *job;        /* borrowed; a fit of any other job is not read */
    int64_t rows, cols; /* of X; set them before any fit is read or kept */
} kept_fits;

/* Collective. Makes the folder if there is none. */
bool kept_fits_open(MPI_Comm comm, const char *sweep_path, json_t *job, kept_fits *kept,
                    parnmf_error *error);

/* Local, once no rank is writing. Removes the folder if it is empty. */
void kept_fits_close(kept_fits *kept);

/* Local. The job of the folder's fits, finished or not, as a new object; NULL if it has none. */
json_t *kept_fits_job(const kept_fits *kept, parnmf_error *error);

/* Local. Removes all fits, and the checkpoints of unfinished ones. */
bool kept_fits_clear(const kept_fits *kept, parnmf_error *error);

/* Local. A new string. */
char *kept_fit_path(const kept_fits *kept, fit_id id, parnmf_error *error);

/* The rest are collective, on any communicator. `out` is open at the fit's path. */
bool keep_trial(const kept_fits *kept, const output *out, const trial_record *record,
                parnmf_error *error);
bool keep_restart(const kept_fits *kept, const output *out, const restart_record *record,
                  factor_source h, parnmf_error *error);

bool read_kept_trial(MPI_Comm comm, const kept_fits *kept, fit_id id, trial_record *record,
                     parnmf_error *error);
bool read_kept_restart(MPI_Comm comm, const kept_fits *kept, fit_id id, restart_record *record,
                       parnmf_error *error);

/* False for a fit that is missing or damaged, which is no failure. A failed read is one. */
bool fit_is_kept(MPI_Comm comm, const kept_fits *kept, fit_id id, parnmf_error *error);
