#pragma once

typedef struct {
    double bytes;
    const char *owner; /* for a message: "the machine", "its cgroup" or "its Slurm job" */
} memory_limit;

/* The tightest limit on the memory of all of this job's processes on this node. */
memory_limit node_memory_limit(void);

/* The memory that this process can fill under `ulimit -v` and `ulimit -d`, given what it has mapped
 * already. Infinite without them. */
double process_memory_limit(void);

/* The bytes that this process may map, used or not, under `ulimit -v`, `ulimit -d` or a kernel that
 * does not overcommit. Infinite if none of them applies. */
double address_space_limit(void);
