#include "base/memory_limit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Anything but a positive number is no limit: Slurm writes 0 for that, and cgroups "max". */
static void tighten(memory_limit *limit, double bytes, const char *owner) {
    if (bytes > 0 && bytes < limit->bytes)
        *limit = (memory_limit){bytes, owner};
}

static double number_in_environment(const char *name) {
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : 0;
}

static double number_in_file(const char *path) {
    char text[32] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    double number = fgets(text, sizeof text, file) ? strtod(text, NULL) : 0;
    fclose(file);
    return number;
}

/* A cgroup is bound by its ancestors' limits too. Cuts `group` down as it climbs. */
static void tighten_by_ancestry(memory_limit *limit, const char *mount, char *group,
                                const char *name) {
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        char path[2 * PATH_MAX];
        *end = '\0';
        snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
        tighten(limit, number_in_file(path), "its cgroup");
    }
}

static void tighten_by_cgroups(memory_limit *limit) {
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        char *version1 = strstr(line, ":memory:");
        if (version1)
            tighten_by_ancestry(limit, "/sys/fs/cgroup/memory", version1 + strlen(":memory:"),
                                "memory.limit_in_bytes");
        else if (strncmp(line, "0::", 3) == 0)
            tighten_by_ancestry(limit, "/sys/fs/cgroup", line + 3, "memory.max");
    }
    fclose(groups);
}

memory_limit node_memory_limit(void) {
    const double mebibyte = 1 << 20;
    memory_limit limit = {(double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE),
                          "the machine"};
    double per_cpu = mebibyte * number_in_environment("SLURM_MEM_PER_CPU");
    tighten(&limit, mebibyte * number_in_environment("SLURM_MEM_PER_NODE"), "its Slurm job");
    tighten(&limit, per_cpu * number_in_environment("SLURM_CPUS_ON_NODE"), "its Slurm job");
    tighten_by_cgroups(&limit);
    return limit;
}
