#include "base/system_files.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

double number_in_file(const char *path, int place) {
    char line[128] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    long long number = 0;
    for (int i = 0; rest && i <= place; i++)
        number = strtoll(rest, &rest, 10);
    return (double)number;
}

static double number_in_folder(const char *folder, const char *name, int place) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return number_in_file(path, place);
}

/* Reads one cgroup's limit. Anything but a positive number, such as -1 or "max", is no limit. */
typedef double limit_reader(const char *folder, bool version1);

static double read_memory_limit(const char *folder, bool version1) {
    return number_in_folder(folder, version1 ? "memory.limit_in_bytes" : "memory.max", 0);
}

static double read_cpu_limit(const char *folder, bool version1) {
    double quota = number_in_folder(folder, version1 ? "cpu.cfs_quota_us" : "cpu.max", 0);
    if (quota <= 0)
        return 0;
    return quota / (version1 ? number_in_folder(folder, "cpu.cfs_period_us", 0)
                             : number_in_folder(folder, "cpu.max", 1));
}

/* `mount` is the controller's name in version 1, and empty in version 2. Cuts `group` down. */
static double least_among_ancestors(const char *mount, char *group, limit_reader *read_limit) {
    double least = INFINITY;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX + 64];
        *end = '\0';
        snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s%s", mount, group);
        double limit = read_limit(folder, *mount != '\0');
        if (limit > 0)
            least = fmin(least, limit);
    }
    return least;
}

/* The lines are like "4:cpu,cpuacct:/group" in version 1, and "0::/group" in version 2. */
static double cgroup_limit(const char *controller, limit_reader *read_limit) {
    double least = INFINITY;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return least;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        for (const char *name = NULL; group && (name = strsep(&controllers, ","));)
            if (!*name || strcmp(name, controller) == 0)
                least = fmin(least, least_among_ancestors(name, group, read_limit));
    }
    fclose(groups);
    return least;
}

double cgroup_memory_limit(void) {
    return cgroup_limit("memory", read_memory_limit);
}

double cgroup_cpu_limit(void) {
    return cgroup_limit("cpu", read_cpu_limit);
}
