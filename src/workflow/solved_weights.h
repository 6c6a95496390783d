/* The W of a model's rows under fixed components, for the tasks that do not hold one. */
#pragma once

#include "workflow/model.h"

/* Collective. Does what model_complete does, for a model whose contents lack only W. Its loss and
 * its error join the attributes, which are taken over. With an output, the rows are solved a block
 * at a time as they are written, and afterwards W is in the file alone. */
bool complete_by_solving(parnmf_job *job, parnmf_model *model, const parnmf_parts *components,
                         const parnmf_options *options, json_t *attributes, const output *out,
                         double *solving_seconds);

/* Collective, after that. With an output, W is in the file alone, so *model becomes that file's. */
bool reopen_solved(parnmf_job *job, parnmf_model **model, const output *out);
