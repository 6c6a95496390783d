/* OpenMP teams that shrink on a busy machine.
 *
 * An OpenMP thread spins for milliseconds at a barrier. That makes short loops fast while every
 * thread has a core, and ruinous once threads must take turns. The spin can be set only for a whole
 * process, before it starts, so a library cannot shorten it. Instead, a team leaves out as many
 * threads as it has lately been short of cores. Work is still divided by the threads that were
 * asked for, so results do not change. */
#pragma once

#include <stdbool.h>

/* The threads to run now, from 1 to `wanted`. It is always `wanted` under OMP_DYNAMIC=false. */
int team_size(int wanted);

/* Applies team_size to every `#pragma omp parallel num_threads(n)`. */
#define num_threads(wanted) num_threads(team_size(wanted))

/* Whether the calling thread has lately had to wait for its core; never under OMP_DYNAMIC=false. */
bool core_is_shared(void);
