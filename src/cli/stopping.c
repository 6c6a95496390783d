/* When a run must stop: on a signal, or ahead of the end of its Slurm job. */
#include "cli/program.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* In rising order of urgency. The first is the option time_limit, which the library watches. */
typedef enum { BY_TIME_LIMIT, BY_SLURM, BY_USR1, BY_TERM, BY_INT } stop_cause;

/* A run shorter than this does not ask Slurm's controller when the job ends. */
static const double seconds_before_asking = 1;

static parnmf_job *_Atomic watched_job;
static volatile sig_atomic_t signalled;

static void end_by_signal(int number) {
    parnmf_abandon(watched_job, true);
    raise(number); /* its action is the default again */
}

/* USR1 always waits for a checkpoint. A second INT does not. */
static void stop_by_signal(int number) {
    stop_cause cause = number == SIGUSR1 ? BY_USR1 : number == SIGTERM ? BY_TERM : BY_INT;
    if (cause != BY_USR1 && parnmf_abandon(watched_job, cause == BY_INT && signalled == BY_INT))
        _exit(EXIT_RESUMABLE);
    signalled = (sig_atomic_t)cause;
}

void watch_signals(program *p, bool resumable) {
    static const int numbers[] = {SIGTERM, SIGINT, SIGUSR1};
    const struct sigaction stop = {.sa_handler = stop_by_signal, .sa_flags = SA_RESTART};
    const struct sigaction end = {.sa_handler = end_by_signal, .sa_flags = (int)SA_RESETHAND};
    watched_job = p->job;
    for (int i = 0; i < LENGTH_OF(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], NULL, &before);
        if (resumable || (numbers[i] != SIGUSR1 && before.sa_handler == SIG_DFL))
            sigaction(numbers[i], resumable ? &stop : &end, NULL);
    }
    p->slurm.begun = MPI_Wtime();
    p->slurm.end = INFINITY;
    p->slurm.must_ask = p->speaks;
}

void forget_job(void) {
    watched_job = NULL;
}

static long long number_or_zero(const char *text) {
    return text ? strtoll(text, NULL, 10) : 0;
}

/* One task of a job array has the array's own ID, which would name all. So ask as ARRAY_TASK. */
static long long ask_controller(void) {
    const char *array = getenv("SLURM_ARRAY_JOB_ID");
    char job[48], line[128];
    if (array)
        snprintf(job, sizeof job, "%lld_%lld", number_or_zero(array),
                 number_or_zero(getenv("SLURM_ARRAY_TASK_ID")));
    else
        snprintf(job, sizeof job, "%lld", number_or_zero(getenv("SLURM_JOB_ID")));
    snprintf(line, sizeof line, "SLURM_TIME_FORMAT=%%s squeue -h -j %s -t R -o %%e 2>/dev/null",
             job);
    FILE *reply = popen(line, "re"); // NOLINT(cert-env33-c): only numbers enter the command
    if (!reply)
        return 0;
    long long seconds = number_or_zero(fgets(line, sizeof line, reply));
    pclose(reply);
    return seconds;
}

/* When the job will be ended, in seconds since 1970, or 0 if that is unknown. It may ask Slurm's
 * controller, so call it rarely and from one rank. */
static long long slurm_end_time(void) {
    const char *end = getenv("SLURM_JOB_END_TIME"); /* set since Slurm 23.02 */
    return end || !getenv("SLURM_JOB_ID") ? number_or_zero(end) : ask_controller();
}

/* A job that runs past its end has had its limit raised. */
static void ask_slurm(program *p) {
    p->slurm.must_ask = false;
    double left = (double)slurm_end_time() - (double)time(NULL);
    if (left > 0)
        p->slurm.end = MPI_Wtime() + left - 1;
}

void share_slurm_end(program *p) {
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (p->slurm.must_ask && ranks > 1)
        ask_slurm(p);
    double now = MPI_Wtime(), left = p->slurm.end - now; /* the nodes' clocks differ */
    MPI_Allreduce(MPI_IN_PLACE, &left, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    p->slurm.end = now + left;
}

parnmf_stop should_stop(double seconds, void *context) {
    program *p = context;
    if (signalled)
        return signalled == BY_USR1 ? PARNMF_STOP_SOON : PARNMF_STOP_NOW;
    double done = MPI_Wtime() + seconds;
    if (p->slurm.must_ask && done - p->slurm.begun > seconds_before_asking)
        ask_slurm(p);
    p->slurm.is_ending |= done > p->slurm.end;
    return done > p->slurm.end ? PARNMF_STOP_FOR_TIME : PARNMF_GO_ON;
}

const char *stop_cause_text(const program *p) {
    static const char *const texts[] = {"ahead of the time limit", "ahead of the Slurm job's end",
                                        "on SIGUSR1", "on SIGTERM", "on SIGINT"};
    int cause = signalled ? signalled : p->slurm.is_ending ? BY_SLURM : BY_TIME_LIMIT;
    MPI_Allreduce(MPI_IN_PLACE, &cause, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return texts[cause];
}
