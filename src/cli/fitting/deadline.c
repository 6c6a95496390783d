#include "cli/fitting/deadline.h"

#include "base/clock.h"
#include "cli/duration.h"
#include "cli/outputs.h"
#include "cli/slurm.h"
#include "comm/collective.h"

#include <math.h>
#include <signal.h>
#include <unistd.h>

/* A run ends early by this share of its time, up to a limit, for its launcher's sake. */
static const double margin_share = 0.05, longest_margin = 30;

/* A fit shorter than this does not trouble Slurm's controller. */
static const double seconds_before_asking = 1;

const option_row checkpoint_option[] = {
    {"checkpoint-every", OPTION_CUSTOM, 0, "SECONDS", .parse = parse_duration,
     .help = "the time between checkpoints (default: 600; 0 saves every iteration)"},
    {0}};

const option_row time_limit_option[] = {
    {"time-limit", OPTION_CUSTOM, 0, "DURATION", .parse = parse_duration,
     .help = "save and exit 75 ahead of this: 90 (seconds), 45m, 4h or 3:30:00"},
    {0}};

static volatile sig_atomic_t signalled = STOP_NONE, holding = false;

static void on_signal(int number) {
    stop_cause cause = number == SIGUSR1 ? STOP_USR1 : number == SIGTERM ? STOP_TERM : STOP_INT;
    if ((cause != STOP_USR1 && !holding) || (cause == STOP_INT && signalled == STOP_INT)) {
        remove_litter();
        _exit(EXIT_RESUMABLE);
    }
    signalled = (sig_atomic_t)cause;
}

void hold_signals(void) {
    holding = true;
}

void release_signals(void) {
    holding = false;
}

static double with_margin(const deadline *d, double end) {
    return end - fmin(longest_margin, margin_share * (end - d->begun));
}

deadline deadline_begin(const session *s, double time_limit) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    deadline d = {clock_seconds(), INFINITY, INFINITY, s->rank == 0};
    if (time_limit > 0)
        d.limit_end = with_margin(&d, d.begun + time_limit);
    return d;
}

/* A job that runs past its end has had its limit raised. */
static void ask_slurm(deadline *d) {
    d->must_ask_slurm = false;
    double end = (double)slurm_end_time(), left = end - (double)time(NULL);
    if (left > 0)
        d->slurm_end = with_margin(d, clock_seconds() + left - 1);
}

void deadline_share(deadline *d, MPI_Comm comm) {
    if (d->must_ask_slurm)
        ask_slurm(d);
    double now = clock_seconds(), left = d->slurm_end - now; /* the nodes' clocks differ */
    all_reduce(comm, &left, 1, MPI_DOUBLE, MPI_MIN);
    d->slurm_end = now + left;
}

stop_cause deadline_check(deadline *d, double seconds) {
    if (signalled != STOP_NONE)
        return (stop_cause)signalled;
    double done = clock_seconds() + seconds;
    if (d->must_ask_slurm && done - d->begun > seconds_before_asking)
        ask_slurm(d);
    return done > d->slurm_end ? STOP_SLURM : done > d->limit_end ? STOP_TIME_LIMIT : STOP_NONE;
}

const char *stop_cause_text(stop_cause cause) {
    static const char *const texts[] = {"",
                                        "ahead of the time limit",
                                        "ahead of the Slurm job's end",
                                        "on SIGUSR1",
                                        "on SIGTERM",
                                        "on SIGINT"};
    return texts[cause];
}
