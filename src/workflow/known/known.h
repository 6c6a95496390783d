/* The options `fix` and `seed_words`, from their files to the finished model. All calls that take a
 * job are collective, and record failures in it. */
#pragma once

#include "io/stored/sweep.h"
#include "workflow/known/component_table.h"
#include "workflow/model.h"

/* `SCOPED_BY(known_free) known_components known = {0}`. It must not be moved once open. */
typedef struct {
    component_table fixed, seeded;
    parnmf_known placed; /* in X's columns */
    double *values;      /* that `placed` points to */
    double *sums;        /* of each component */
} known_components;

/* Before the input is read. Opens the files, if there are any, and points options->known to
 * `placed`, which has only its counts so far. */
bool known_open(parnmf_job *job, known_components *known, parnmf_options *options);

/* Adds the counts and the names to a fit's identity, from where they reach its attributes. */
void known_identify(const known_components *known, json_t *identity);

/* Matches the terms to X's columns, and adds a fingerprint of the values to the identity. */
bool known_place(parnmf_job *job, known_components *known, const dataset *data, json_t *identity);

/* Gives a sweep this rank's columns as they are. Then scales each fixed component to sum 1, as the
 * comparison of restarts expects of all components. */
bool known_begin_sweep(parnmf_job *job, known_components *known, sweep_contents *sweep);

void known_free(known_components *known);

static inline parnmf_known known_from_column(parnmf_known known, int64_t first) {
    known.h = known.h ? known.h + first * (known.fixed + known.seeded) : NULL;
    return known;
}

/* known_result.c. In these two, known.h has the columns of H that this rank holds of the model. */

/* The solver keeps fixed components only to within its rounding. This gives the model the values as
 * they were given, and a precision that holds them. */
bool restore_given_values(parnmf_job *job, parnmf_model *model, parnmf_known known);

/* Adds "seed_support" to the attributes. Warns of each topic that did not stay with its seed words,
 * and marks its name. */
bool judge_seeds(parnmf_job *job, parnmf_model *model, parnmf_known known, json_t *attributes);
