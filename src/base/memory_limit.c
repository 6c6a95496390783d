#include "base/memory_limit.h"

#include "base/system_files.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Slurm writes 0 for no limit. */
static void tighten(memory_limit *limit, double bytes, const char *owner) {
    if (bytes > 0 && bytes < limit->bytes)
        *limit = (memory_limit){bytes, owner};
}

static double number_in_environment(const char *name) {
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : 0;
}

static double machine_memory(void) {
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

memory_limit node_memory_limit(void) {
    const double mebibyte = 1 << 20;
    memory_limit limit = {machine_memory(), "the machine"};
    double per_cpu = mebibyte * number_in_environment("SLURM_MEM_PER_CPU");
    tighten(&limit, mebibyte * number_in_environment("SLURM_MEM_PER_NODE"), "its Slurm job");
    tighten(&limit, per_cpu * number_in_environment("SLURM_CPUS_ON_NODE"), "its Slurm job");
    tighten(&limit, cgroup_memory_limit(), "its cgroup");
    return limit;
}

static double limit_on(bool data_only) {
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(data_only ? RLIMIT_DATA : RLIMIT_AS, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? HUGE_VAL : (double)limit.rlim_cur;
}

static double own_bytes(int place) {
    return number_in_file("/proc/self/statm", place) * (double)sysconf(_SC_PAGESIZE);
}

/* An array that grows maps more than it fills, so a quarter of the unmapped space is kept back. */
double process_memory_limit(void) {
    enum { MAPPED = 0, RESIDENT = 1, DATA = 5 };
    double all = limit_on(false), data = limit_on(true);
    if (isinf(all) && isinf(data))
        return HUGE_VAL;
    return own_bytes(RESIDENT) + 0.75 * fmin(all - own_bytes(MAPPED), data - own_bytes(DATA));
}

double address_space_limit(void) {
    double limit = fmin(limit_on(false), limit_on(true));
    bool overcommits = number_in_file("/proc/sys/vm/overcommit_memory", 0) != 2;
    return overcommits ? limit : fmin(limit, machine_memory());
}
