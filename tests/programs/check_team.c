/* Crowds a team of two threads onto one core, and prints its size after up to a second of loops. */
#include "base/clock.h"
#include "base/team.h"

#include <sched.h>
#include <stdio.h>

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    int size = 2;
    for (double end = clock_seconds() + 1; size == 2 && clock_seconds() < end;) {
        size = 0;
#pragma omp parallel num_threads(2) reduction(+ : size)
        size++;
    }
    printf("%d\n", size);
    return 0;
}
