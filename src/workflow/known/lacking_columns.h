/* What a model's column means when new rows lack it. A word that a text lacks was counted, and is
 * zero. A gene that was not measured is unknown, and must not pull down the weights. */
#pragma once

#include "workflow/job.h"

/* Whether the new rows lack columns that count as unknown. */
bool lacks_measurements(const settings *s, const dataset *trained, const dataset *data);

/* Collective. Where the lacking columns are unknown, points `components` to a copy of its H that is
 * zero in them, so that they count for nothing. The caller frees *copy. */
bool leave_out_unknown_columns(parnmf_job *job, const dataset *trained, const dataset *data,
                               parnmf_parts *components, double **copy);
