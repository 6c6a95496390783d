/* The identity of a fit or a sweep: a JSON object of all that decides its result. Files store it as
 * the attribute "job", so that a run resumes, extends or repeats only its own work. */
#pragma once

#include "workflow/job.h"

/* Collective. Adds the matrix's preparation, shape and fingerprints. */
bool identify_dataset(parnmf_job *job, const dataset *data, json_t *identity);

/* Names the first member of `now` that differs from `before`, as in "k was 5 and is now 6", or
 * an option that is no longer set. The text is empty if there is none. */
typedef struct {
    char text[400];
} identity_difference;
identity_difference compare_identities(const json_t *before, json_t *now);
