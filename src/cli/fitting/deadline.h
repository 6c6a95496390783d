/* When a long run must stop: on a signal, or ahead of --time-limit or the end of its Slurm job. */
#pragma once

#include "cli/options.h"

/* Each is over a double, of seconds. A time limit of 0 is none. */
extern const option_row checkpoint_option[], time_limit_option[];
enum { DEFAULT_CHECKPOINT_SECONDS = 600 };

/* In rising order of urgency, so that the ranks can agree by MPI_MAX. */
typedef enum { STOP_NONE, STOP_TIME_LIMIT, STOP_SLURM, STOP_USR1, STOP_TERM, STOP_INT } stop_cause;

typedef struct {
    double begun;                /* by clock_seconds() */
    double limit_end, slurm_end; /* likewise; infinite if there is none */
    bool must_ask_slurm;
} deadline;

/* Starts the clock and takes over the signals. USR1 is held for deadline_check. TERM and INT end
 * the process at once with status 75, until there is work to save and hold_signals is called. */
deadline deadline_begin(const session *s, double time_limit);

/* Between these two, TERM and INT are held too. A second INT still ends the process. */
void hold_signals(void);
void release_signals(void);

/* Collective. Tells every rank the Slurm job's end, which otherwise only the first one watches. */
void deadline_share(deadline *d, MPI_Comm comm);

/* Local: why this rank should stop now, given that going on and then saving takes `seconds`. */
stop_cause deadline_check(deadline *d, double seconds);

/* Completes "stopped ...", as in "on SIGTERM". */
const char *stop_cause_text(stop_cause cause);
