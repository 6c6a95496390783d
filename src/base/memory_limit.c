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

double address_space_limit(void) {
    struct rlimit all = {RLIM_INFINITY}, data = {RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &all);
    getrlimit(RLIMIT_DATA, &data);
    rlim_t least = all.rlim_cur < data.rlim_cur ? all.rlim_cur : data.rlim_cur;
    double limit = least == RLIM_INFINITY ? HUGE_VAL : (double)least;
    bool overcommits = number_in_file("/proc/sys/vm/overcommit_memory", 0) != 2;
    return overcommits ? limit : fmin(limit, machine_memory());
}
