/* A task's outputs. None replaces a file that the task reads, and parnmf_abandon knows of their
 * hidden files. `SCOPED_BY(release_output) job_output out = {0}`. */
#pragma once

#include "workflow/job.h"

typedef struct {
    parnmf_job *job;
    output file;
    char *folder; /* that it lies in, for temporary files */
} job_output;

/* Local. Each adds to the files that no output of this task may replace, and accepts NULL. */
void protect_file(parnmf_job *job, const char *path);

/* An input's files, and those that the options name. */
void protect_input(parnmf_job *job, const parnmf_input *input, const input_options *options);

/* A stored model or sweep, and the files that it was made from, which are a JSON array. */
void protect_result(parnmf_job *job, const char *path, const json_t *inputs);

/* Collective. Refuses a path to be written that is one of those files, or lies in one. */
bool check_writable(parnmf_job *job, MPI_Comm comm, const char *path);

/* Collective. Opens an output, which may exist only with `replace`. A name that promises another
 * format than `extension` is refused, unless that is NULL. With no path, it stays unopened. */
bool claim_output(parnmf_job *job, MPI_Comm comm, const char *path, bool replace,
                  const char *extension, job_output *out);

/* Accepts {0}. */
void release_output(job_output *out);

/* In any case, and without its dot. */
bool is_named_as(const char *path, const char *extension);

/* The path's extension, if other programs would take it for a format of theirs; or NULL. */
const char *foreign_extension(const char *path);
