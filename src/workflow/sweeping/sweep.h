/* A finished sweep, in memory. */
#pragma once

#include "io/stored/sweep.h"
#include "workflow/job.h"

struct parnmf_sweep {
    parnmf_job *maker;
    char *path; /* of its file, or NULL */
    sweep_contents contents;
};

void sweep_release(parnmf_sweep **sweep);
#define SWEEP_SCOPED SCOPED_BY(sweep_release)

static inline const char *sweep_title(const parnmf_sweep *sweep) {
    return sweep->path ? sweep->path : "the sweep";
}

/* These are collective. The first two give NULL on failure. */
parnmf_sweep *sweep_create(parnmf_job *job, const char *path);
parnmf_sweep *sweep_load(parnmf_job *job, const char *path);

/* Checks that a task may use the sweep, and keeps its outputs off the sweep's files. */
bool sweep_accept(parnmf_job *job, const parnmf_sweep *sweep);
