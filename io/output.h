/* An output file that is checked before the work and appears whole or not at all:
 *
 *     SCOPED_BY(output_close) output out = {0};
 *     output_open -> the work -> write out.temporary -> output_commit
 *
 * While it is open, no other job can open it. The lock is the kernel's, so it ends with the job.
 * Once `locked`, a signal handler may unlink `temporary` and then `lock_path` at any moment. */
#pragma once

#include "base/error.h"

typedef struct {
    MPI_Comm comm;
    const char *path; /* borrowed */
    char *target;     /* `path` with links followed */
    char *temporary;  /* a hidden file beside the target; shared_create renames it in place */
    char *lock_path;
    bool existed; /* when it was opened */
    bool locked;  /* on the first rank */
    int lock;
} output;

/* Collective. Refuses a path that some rank cannot write, that another job is writing, or that
 * exists unless `force` is set. */
bool output_open(MPI_Comm comm, const char *path, bool force, output *out, parnmf_error *error);

/* Local. Refuses a path to be written that is this input, or lies in it. Accepts NULL. */
bool check_not_input(const char *path, const char *input, parnmf_error *error);

/* Collective, and begins by agreeing. Syncs `temporary` and gives it the output's name. It may be
 * written and committed again. */
bool output_commit(const output *out, parnmf_error *error);

/* Removes what was not committed, and unlocks. Accepts {0}. */
void output_close(output *out);

/* "folder/.name.suffix" for "folder/name", in a new string. */
char *hidden_beside(const char *path, const char *suffix, parnmf_error *error);

/* A path as it reads from the folder of `file`, in a new string. */
char *path_beside(const char *file, const char *path, parnmf_error *error);

/* Local. Renames a file and syncs its folder, so that the new name outlasts a power cut. */
bool rename_durably(const char *from, const char *to, parnmf_error *error);
