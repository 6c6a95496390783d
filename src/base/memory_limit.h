#pragma once

typedef struct {
    double bytes;
    const char *owner; /* for a message: "the machine", "its cgroup" or "its Slurm job" */
} memory_limit;

/* The tightest limit on the memory of all of this job's processes on this node. */
memory_limit node_memory_limit(void);
