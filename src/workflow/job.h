/* A job: what every task works with. Each public call is
 *
 *     if (task_begin(job, ...))
 *         the work, which records a failure in job->error
 *     return task_end(job, error); */
#pragma once

#include "base/memory.h"
#include "comm/collective.h"
#include "io/output.h"
#include "io/text/c_locale.h"
#include "workflow/options.h"

enum { MOST_OUTPUTS = 8 };

struct parnmf_job {
    MPI_Comm comm;
    int rank, ranks;
    settings settings;
    parnmf_callbacks callbacks;
    int references; /* the caller's, and one for each handle, since those use `comm` */
    char *result_text;

    /* Of the task under way. */
    int depth;         /* more than 1 if a callback tries to begin another */
    int threads;       /* this rank's share of the cores, within the option */
    double begun;      /* by clock_seconds() */
    bool loss_is_open; /* the caller left it to the task, so `settings` has it only meanwhile */
    parnmf_error error;
    json_t *result;          /* the first rank's counts */
    name_list protected;     /* files that no output may replace */
    locale_t caller_locale;  /* to restore */
    int caller_blas_threads; /* likewise */

    /* For parnmf_abandon, which a signal handler calls. */
    const output *_Atomic outputs[MOST_OUTPUTS];
    const char *_Atomic hidden_folder;
    _Atomic bool has_unsaved_work;
};

/* Collective. Checks the options, and that the caller gave the arguments that are `needed`, as in
 * "an input". False also for a NULL job. task_end must follow in any case. */
bool task_begin(parnmf_job *job, bool has_arguments, const char *needed);

/* The same for a call that only copies from a handle, and may come once for each row. It neither
 * compares the ranks' options nor counts their cores. */
bool task_begin_briefly(parnmf_job *job, bool has_arguments, const char *needed);

/* Collective. Gives every rank the status, and the first rank's result. */
parnmf_status task_end(parnmf_job *job, parnmf_error *error);

/* The same, but the result of the task before stays. */
parnmf_status task_end_quietly(parnmf_job *job, parnmf_error *error);

/* `made` is the address of a scoped handle. On success the handle moves to the caller's `place`,
 * unless that is NULL. */
void give_handle(parnmf_status status, void *made, void *place);

/* task_end, then give_handle. */
parnmf_status task_end_with(parnmf_job *job, void *made, void *place, parnmf_error *error);

/* Before MPI_Init and after MPI_Finalize, any other call to MPI would end the process. */
bool mpi_is_running(void);

/* For misuse outside a task. Fills the caller's `error`, which may be NULL. */
parnmf_status refuse_call(const char *reason, parnmf_error *error);

/* For a handle that uses the job's communicator. parnmf_job_destroy undoes it. */
parnmf_job *job_retain(parnmf_job *job);

/* Collective. Refuses a handle that was made on other ranks. Accepts NULL. */
bool check_same_ranks(parnmf_job *job, const parnmf_job *maker);

/* Collective. Refuses an optional argument that only some ranks give, since they would then wait
 * for each other for ever. */
bool check_all_or_none(parnmf_job *job, MPI_Comm comm, const void *argument, const char *name);

static inline bool job_agree(parnmf_job *job) {
    return agree(job->comm, &job->error);
}

/* Collective. Records a lack of memory if a JSON value could not be made. */
bool job_require(parnmf_job *job, const json_t *value);

/* Local. Passes a message to the callback, from the first rank alone. */
void say(const parnmf_job *job, parnmf_message_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void say_progress(const parnmf_job *job, int64_t done, int64_t total, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void say_notes(const parnmf_job *job, const name_list *notes);

/* Local. Whether this rank should stop, given that going on and then saving takes `seconds`. */
parnmf_stop job_should_stop(const parnmf_job *job, double seconds);

/* For input_options.should_stop, with the job as its context. */
bool job_must_stop_now(const void *job);
