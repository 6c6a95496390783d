/* How a fit takes X: held or streamed, and started on all rows or on a sample. */
#pragma once

#include "workflow/fitting/fit_run.h"
#include "workflow/model.h"

/* These are collective, unless they say otherwise. */

/* Chooses by the memory, draws run->sample if there is to be one, and sets run->layout. A layout
 * that is not the matrix's own goes to *own as well. */
bool lay_out_for_fit(fit_run *run, parnmf_matrix *matrix, dist_matrix **own);

/* For a sweep whose largest fit has these options. Unless X fits in memory or cannot be streamed,
 * draws as many of its rows as do fit, all with the same chance. */
bool sample_if_too_large(parnmf_job *job, parnmf_matrix *matrix, const parnmf_options *options,
                         const char *folder, row_block *sample);

/* As lay_out_for_fit, for an update, which takes passes wherever its rows are. */
bool lay_out_for_update(fit_run *run, parnmf_matrix *matrix, dist_matrix **own);

/* Local. A new object of the attributes of a finished fit. */
json_t *finished_attributes(const fit_run *run, const parnmf_matrix *matrix);

/* Local. Moves the finished solver to the model, and fills the model's contents from it. The W of
 * a streamed X is for now a single row, of its sums. */
void take_solver(fit_run *run, parnmf_model *model);

/* Does what complete_by_solving does, under the H of those contents. With an output, *model
 * becomes the model in that file. */
bool complete_from_components(fit_run *run, parnmf_model **model, json_t *attributes,
                              const output *out);
