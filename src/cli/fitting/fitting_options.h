/* The options of a fit, for every command that runs or plans one. Both tables are over
 * parnmf_options, which begins as parnmf_default_options(). */
#pragma once

#include "cli/options.h"

extern const option_row k_option[];        /* -k alone */
extern const option_row fitting_options[]; /* all but -k, --init-from and --svd-bound */

/* A new object of the options that decide a fit's result: not the threads or the grid. Keys are
 * the options' names with underscores, and "loss_function" for --loss. */
json_t *fitting_options_to_json(const parnmf_options *options);

/* Sets those of them that the object has. */
void fitting_options_from_json(const json_t *object, parnmf_options *options);

/* For two objects that describe jobs: names the first member of `now` that is not in `before` or
 * differs, as in "k was 5 and is now 6". The text is empty if there is none. */
typedef struct {
    char text[400];
} job_difference;

job_difference compare_jobs(const json_t *before, json_t *now);
