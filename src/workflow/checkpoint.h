/* A fit's checkpoints: the newest and the one before, beside its output and under that output's
 * lock. Every function that takes an error is collective. */
#pragma once

#include "io/output.h"
#include "io/stored/model.h"
#include "solver/solver.h"

enum { NEWEST, OLDER, GENERATIONS };

typedef struct {
    const output *out;
    char *paths[GENERATIONS];
    bool found[GENERATIONS]; /* when they were opened */
    bool newest_is_good;     /* it was saved or restored by this run, and so is worth keeping */
} checkpoints;

bool checkpoints_open(const output *out, checkpoints *files, parnmf_error *error);

/* Saves the solver's state. At every moment a whole checkpoint is on the disk, if one was before.
 * The options are the solver's; `attributes` are borrowed. */
bool checkpoints_save(checkpoints *files, nmf_solver *solver, const parnmf_options *options,
                      const dataset *data, json_t *attributes, parnmf_error *error);

/* Verifies one generation and resumes the solver from it. It may be tried again after a failure. */
bool checkpoints_restore(checkpoints *files, int generation, nmf_solver *solver,
                         parnmf_error *error);

void checkpoints_remove(const checkpoints *files);

/* Leaves the files. Accepts {0}. */
void checkpoints_close(checkpoints *files);
