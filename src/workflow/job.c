#include "workflow/job.h"

#include "base/clock.h"
#include "comm/cores.h"
#include "dist/blas_threads.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static parnmf_status hand_over(const parnmf_error *outcome, parnmf_error *error) {
    if (error)
        *error = *outcome;
    return outcome->status;
}

parnmf_status refuse_call(const char *reason, parnmf_error *error) {
    parnmf_error outcome = {0};
    record_failure(&outcome, PARNMF_BAD_ARGUMENT, "%s", reason);
    return hand_over(&outcome, error);
}

bool mpi_is_running(void) {
    int begun = 0, ended = 0;
    MPI_Initialized(&begun);
    MPI_Finalized(&ended);
    return begun && !ended;
}

parnmf_status parnmf_job_create(MPI_Comm comm, parnmf_job **job, parnmf_error *error) {
    if (job)
        *job = NULL;
    if (!mpi_is_running() || comm == MPI_COMM_NULL)
        return refuse_call(
            "this call needs a communicator, between MPI_Init_thread and MPI_Finalize", error);
    parnmf_error outcome = {0};
    parnmf_job made = {.settings = settings_create(), .references = 1};
    /* No MPI call here checks its result, so the caller's MPI_ERRORS_RETURN must not apply. */
    MPI_Comm_dup(comm, &made.comm);
    MPI_Comm_set_errhandler(made.comm, MPI_ERRORS_ARE_FATAL);
    made.rank = comm_rank(comm);
    made.ranks = comm_size(comm);
    parnmf_job *place = allocate_zeroed(1, sizeof *place, &outcome);
    if (!job)
        record_failure(&outcome, PARNMF_BAD_ARGUMENT, "this call needs a place for the job");
    if (agree(made.comm, &outcome) && job) {
        *job = memcpy(place, &made, sizeof made);
    } else {
        settings_free(&made.settings);
        comm_free(&made.comm);
        free(place);
    }
    return hand_over(&outcome, error);
}

parnmf_status parnmf_job_create_f(int comm, parnmf_job **job, parnmf_error *error) {
    return parnmf_job_create(mpi_is_running() ? MPI_Comm_f2c(comm) : MPI_COMM_NULL, job, error);
}

parnmf_job *job_retain(parnmf_job *job) {
    job->references++;
    return job;
}

void parnmf_job_destroy(parnmf_job *job) {
    if (!job || --job->references > 0)
        return;
    comm_free(&job->comm);
    settings_free(&job->settings);
    free(job->result_text);
    free(job);
}

parnmf_status parnmf_set(parnmf_job *job, const char *name, const char *value,
                         parnmf_error *error) {
    if (!job || !name || !value)
        return refuse_call("an option needs a job, a name and a value", error);
    parnmf_error outcome = {0};
    SCOPED_BY(restore_locale) locale_t callers = use_c_locale();
    settings_set(&job->settings, name, value, &outcome);
    return hand_over(&outcome, error);
}

parnmf_options *parnmf_job_options(parnmf_job *job) {
    return job ? &job->settings.fit : NULL;
}

parnmf_status parnmf_set_table(parnmf_job *job, const char *name, const parnmf_input *table,
                               parnmf_error *error) {
    if (!job || !name)
        return refuse_call("this call needs a job and the name of an option", error);
    settings *s = &job->settings;
    table_source *option = strcmp(name, "fix") == 0          ? &s->fix
                           : strcmp(name, "init_from") == 0  ? &s->init_from
                           : strcmp(name, "seed_words") == 0 ? &s->seed_words
                                                             : NULL;
    if (!option)
        return refuse_call("only `fix`, `init_from` and `seed_words` take a table", error);
    *option = (table_source){.memory = table};
    if (error)
        *error = (parnmf_error){0};
    return PARNMF_OK;
}

void parnmf_set_start(parnmf_job *job, const parnmf_slab *w, const parnmf_slab *h) {
    if (job) {
        job->settings.fit.start_w = w;
        job->settings.fit.start_h = h;
    }
}

void parnmf_set_callbacks(parnmf_job *job, parnmf_callbacks callbacks) {
    if (job)
        job->callbacks = callbacks;
}

const char *parnmf_result(const parnmf_job *job) {
    return job && job->result_text ? job->result_text : "null";
}

bool task_begin_briefly(parnmf_job *job, bool has_arguments, const char *needed) {
    if (!job || job->depth++ > 0 || !mpi_is_running())
        return false;
    job->begun = clock_seconds();
    job->error = (parnmf_error){0};
    job->caller_locale = use_c_locale();
    job->caller_blas_threads = blas_hold_threads();
    if (!has_arguments)
        record_failure(&job->error, PARNMF_BAD_ARGUMENT, "this call needs %s", needed);
    return job_agree(job);
}

bool task_begin(parnmf_job *job, bool has_arguments, const char *needed) {
    if (!task_begin_briefly(job, has_arguments, needed))
        return false;
    if (job->settings.fit.threads < 0)
        record_failure(&job->error, PARNMF_BAD_ARGUMENT, "threads must be 0 or more");
    if (!settings_agree(job->comm, &job->settings, &job->error))
        return false;
    job->loss_is_open = job->settings.fit.loss == PARNMF_LOSS_AUTO;
    if (job->loss_is_open)
        job->settings.fit.loss = PARNMF_FROBENIUS;
    job->threads = thread_share(job->comm, job->settings.fit.threads);
    blas_reserve_buffers(job->threads, &job->error);
    return job_agree(job);
}

/* The task's files are in place by now, so a lack of memory here does not undo its success. */
static void share_result(parnmf_job *job) {
    release(&job->result_text);
    if (job->rank == 0 && job->result)
        job->result_text = json_dumps(job->result, JSON_INDENT(2));
    int64_t size = job->result_text ? (int64_t)strlen(job->result_text) + 1 : 0;
    broadcast(job->comm, 0, &size, 1, sizeof size);
    if (job->rank > 0 && size > 0)
        job->result_text = malloc((size_t)size);
    if (all_reduce_int64(job->comm, job->result_text != NULL, MPI_MIN))
        broadcast(job->comm, 0, job->result_text, size, 1);
    else if (job->rank > 0)
        release(&job->result_text);
}

parnmf_status task_end_quietly(parnmf_job *job, parnmf_error *error) {
    if (!job || --job->depth > 0 || !mpi_is_running())
        return refuse_call("this call needs a job that runs no other task, before MPI_Finalize",
                           error);
    job_agree(job);
    json_decref(job->result);
    job->result = NULL;
    names_free(&job->protected);
    if (job->loss_is_open)
        job->settings.fit.loss = PARNMF_LOSS_AUTO;
    job->has_unsaved_work = job->loss_is_open = false;
    blas_restore_threads(&job->caller_blas_threads);
    restore_locale(&job->caller_locale);
    return hand_over(&job->error, error);
}

parnmf_status task_end(parnmf_job *job, parnmf_error *error) {
    if (job && job->depth == 1 && mpi_is_running())
        share_result(job);
    return task_end_quietly(job, error);
}

void give_handle(parnmf_status status, void *made, void *place) {
    void *none = NULL;
    if (place)
        memcpy(place, status == PARNMF_OK ? made : &none, sizeof none);
    if (place && status == PARNMF_OK)
        memcpy(made, &none, sizeof none);
}

parnmf_status task_end_with(parnmf_job *job, void *made, void *place, parnmf_error *error) {
    parnmf_status status = task_end(job, error);
    give_handle(status, made, place);
    return status;
}

bool check_same_ranks(parnmf_job *job, const parnmf_job *maker) {
    int likeness = MPI_IDENT;
    if (maker)
        MPI_Comm_compare(job->comm, maker->comm, &likeness);
    if (likeness != MPI_IDENT && likeness != MPI_CONGRUENT)
        record_failure(&job->error, PARNMF_BAD_ARGUMENT,
                       "a model, matrix or sweep serves only on the ranks that made it");
    return job_agree(job);
}

bool check_all_or_none(parnmf_job *job, MPI_Comm comm, const void *argument, const char *name) {
    int64_t givers = all_reduce_int64(comm, argument != NULL, MPI_SUM);
    return givers == 0 || givers == comm_size(comm) ||
           fail(&job->error, PARNMF_BAD_ARGUMENT, "give %s on all ranks, or on none", name);
}

bool job_require(parnmf_job *job, const json_t *value) {
    if (!value)
        record_failure(&job->error, PARNMF_NO_MEMORY, "out of memory for a description");
    return job_agree(job);
}

static void send_message(const parnmf_job *job, parnmf_message message, const char *format,
                         va_list arguments) {
    char text[2048];
    if (job->rank > 0 || !job->callbacks.message)
        return;
    vsnprintf(text, sizeof text, format, arguments);
    message.text = text;
    locale_t ours = uselocale(job->caller_locale);
    job->callbacks.message(&message, job->callbacks.context);
    uselocale(ours);
}

void say(const parnmf_job *job, parnmf_message_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    send_message(job, (parnmf_message){.kind = kind}, format, arguments);
    va_end(arguments);
}

void say_progress(const parnmf_job *job, int64_t done, int64_t total, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    send_message(job, (parnmf_message){PARNMF_PROGRESS, .done = done, .total = total}, format,
                 arguments);
    va_end(arguments);
}

void say_notes(const parnmf_job *job, const name_list *notes) {
    for (int64_t i = 0; i < notes->count; i++)
        say(job, PARNMF_NOTE, "Note: %s", names_get(notes, i));
}

/* A pass over streamed rows is an iteration, and so ends at a checkpoint if the fit keeps any. */
bool job_must_stop_now(const void *context) {
    const parnmf_job *job = context;
    const parnmf_callbacks *callbacks = &job->callbacks;
    return !job->has_unsaved_work && callbacks->should_stop &&
           callbacks->should_stop(0, callbacks->context) == PARNMF_STOP_NOW;
}

parnmf_stop job_should_stop(const parnmf_job *job, double seconds) {
    const parnmf_callbacks *callbacks = &job->callbacks;
    /* A run keeps the last twentieth of its time, up to 30 s, for its launcher. */
    double elapsed = clock_seconds() - job->begun;
    seconds += fmin(30, (elapsed + seconds) / 19);
    parnmf_stop asked =
        callbacks->should_stop ? callbacks->should_stop(seconds, callbacks->context) : PARNMF_GO_ON;
    if (asked != PARNMF_GO_ON)
        return asked;
    bool late = job->settings.time_limit > 0 && elapsed + seconds > job->settings.time_limit;
    return late ? PARNMF_STOP_FOR_TIME : PARNMF_GO_ON;
}
