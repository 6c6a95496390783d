/* The defaults that depend on whether the input is raw text. */
#pragma once

#include "workflow/matrix.h"

/* Collective. Unless the caller chose the loss, raw text gets KL for the task under way, or
 * Frobenius if an option asks for that. */
void choose_loss(parnmf_job *job, const parnmf_input *input);

/* The reading options, with the defaults that raw text gets for a fit under these settings. */
input_options reading_for_fit(const settings *s);

/* Collective. Says what suits counts, if they are about to be fitted as they are by Frobenius. */
void advise_on_counts(parnmf_job *job, const dataset *data);

/* A sweep that was made before raw text got today's defaults must be read again as it was then.
 * This adds the options for that to its origin. */
void restate_earlier_defaults(const json_t *identity, json_t *origin);
