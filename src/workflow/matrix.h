/* An input, read and prepared. A task either reads its own, whose entries it may free as soon as it
 * is done with them, or borrows the one that the caller gave as input.matrix. */
#pragma once

#include "dist/matrix.h"
#include "workflow/job.h"

struct parnmf_matrix {
    parnmf_job *maker;
    int references;
    bool reusable; /* the caller holds it, so its entries must stay */
    dataset data;
    int64_t matched;     /* of a model's columns, if it was read for one */
    dist_matrix *layout; /* of the first fit, or NULL */

    /* How to read the input again: "paths", "folder" (that they start from), and the options of
     * reading that were given. Each member is a list of texts. */
    json_t *origin;
};

void matrix_release(parnmf_matrix **matrix);
#define MATRIX_SCOPED SCOPED_BY(matrix_release)

/* A new array of a matrix's paths, for the attribute "inputs". */
json_t *matrix_inputs_json(const parnmf_matrix *matrix);

/* Local. Keeps outputs off the files of an input, also if it was read earlier. Accepts NULL. */
void protect_task_input(parnmf_job *job, const parnmf_input *input);

/* The rest are collective, and give NULL on failure. */

/* Reads an input to be fitted under these settings, and says what it read. With a room, rows that
 * are too many for it stay on the disk. With none, files that are too large for the `planned` fit,
 * unless that is NULL, are refused before they are read. */
parnmf_matrix *matrix_for_fitting(parnmf_job *job, const parnmf_input *input, const settings *s,
                                  const parnmf_options *planned, memory_room room);

/* Reads an input as a model's own rows were read, into the columns of `trained`. */
parnmf_matrix *matrix_like_with(parnmf_job *job, const parnmf_input *input, const dataset *trained,
                                input_options reading);

static inline parnmf_matrix *matrix_like(parnmf_job *job, const parnmf_input *input,
                                         const dataset *trained) {
    return matrix_like_with(job, input, trained, job->settings.input);
}

/* The matrix laid out as the options say. If an earlier fit's layout does not suit them, the new
 * one goes to *own as well, for the caller to destroy. */
dist_matrix *matrix_layout(parnmf_job *job, parnmf_matrix *matrix, const parnmf_options *options,
                           dist_matrix **own);

/* Rows that the task may use up: the matrix's own, or a copy if the caller holds those. */
bool matrix_take_rows(parnmf_job *job, parnmf_matrix *matrix, row_block *rows);

/* The largest entry. */
double largest_value(parnmf_job *job, const row_block *x);

/* Frees the entries, unless the caller will use them again. The names stay. */
void matrix_drop_entries(parnmf_matrix *matrix);
