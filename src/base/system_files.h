/* What Linux says of this process in /proc and /sys. */
#pragma once

/* The whole number at this place, from 0, on a file's first line; 0 if there is none. */
double number_in_file(const char *path, int place);

/* The tightest limits of this process's cgroup and its ancestors, of version 1 or 2: in bytes, and
 * in cores' worth of time. Each is infinite if there is none. */
double cgroup_memory_limit(void);
double cgroup_cpu_limit(void);
