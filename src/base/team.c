#include "base/team.h"

#include "base/clock.h"
#include "base/integers.h"
#include "base/system_files.h"

#include <limits.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <strings.h>

#undef num_threads

/* In seconds: how often waiting is measured, and the longest pause before a team tries to grow. */
static const double interval = 0.02, longest_pause = 1;

/* The share of a core that may be lost to passing work, such as a daemon's, without a response. */
static const double tolerated_loss = 0.35;

/* Each calling thread has its own team, as it has its own pool of threads in OpenMP. */
static _Thread_local struct {
    int limit;
    double measured_at, grow_at, pause;
} team = {.limit = INT_MAX};

/* The seconds that this thread has spent ready to run but without a core, since the total was
 * `earlier`, which it updates. */
static double seconds_queued(double *earlier) {
    double total = 1e-9 * number_in_file("/proc/thread-self/schedstat", 1);
    double since = total - *earlier;
    *earlier = total;
    return since;
}

/* The mean number of the team's threads that were waiting for a core, since the last measure. */
static double cores_lacking(int size) {
    static _Thread_local double earlier;
    double queued = 0, began = team.measured_at;
#pragma omp parallel num_threads(size) reduction(+ : queued)
    queued += seconds_queued(&earlier);
    team.measured_at = clock_seconds();
    return queued / (team.measured_at - began);
}

/* Shrinks by the cores that were lacking. Only trying shows whether they are free again, so the
 * team doubles after a pause, which is twice as long after each failure. */
static void adapt(int wanted) {
    int size = (int)min64(wanted, team.limit);
    int excess = (int)ceil(cores_lacking(size) - tolerated_loss);
    if (excess > 0) {
        team.limit = (int)max64(1, size - excess);
        if (size > 1)
            team.pause = fmin(longest_pause, fmax(interval, 2 * team.pause));
        team.grow_at = team.measured_at + team.pause;
    } else if (size == wanted) {
        team.limit = INT_MAX;
        team.pause = 0;
    } else if (team.measured_at >= team.grow_at) {
        team.limit = 2 * size;
    }
}

static bool is_fixed(void) {
    const char *dynamic = getenv("OMP_DYNAMIC");
    return dynamic && strcasecmp(dynamic, "false") == 0;
}

int team_size(int wanted) {
    if (wanted <= 1 || omp_in_parallel())
        return wanted;
    if (team.measured_at == 0)
        cores_lacking(1); /* what this thread waited before its first team says nothing of now */
    else if (clock_seconds() - team.measured_at >= interval && !is_fixed())
        adapt(wanted);
    return (int)min64(wanted, team.limit);
}

bool core_is_shared(void) {
    static _Thread_local double earlier, measured_at, share_queued;
    double now = clock_seconds();
    if (now - measured_at >= interval && !is_fixed()) {
        share_queued = seconds_queued(&earlier) / (now - measured_at);
        measured_at = now;
    }
    return share_queued > 0.2;
}
