#include "base/memory_limit.h"

#include "base/system_files.h"

#include <stdlib.h>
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

memory_limit node_memory_limit(void) {
    const double mebibyte = 1 << 20;
    memory_limit limit = {(double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE),
                          "the machine"};
    double per_cpu = mebibyte * number_in_environment("SLURM_MEM_PER_CPU");
    tighten(&limit, mebibyte * number_in_environment("SLURM_MEM_PER_NODE"), "its Slurm job");
    tighten(&limit, per_cpu * number_in_environment("SLURM_CPUS_ON_NODE"), "its Slurm job");
    tighten(&limit, cgroup_memory_limit(), "its cgroup");
    return limit;
}
