/* How far to extrapolate and when to stop, decided from one number an iteration. Every rank keeps
 * the same copy. Nothing here has units. */
#pragma once

#include <stdbool.h>

enum { WINDOW = 5 }; /* iterations over which progress is judged */

/* All doubles, so that a checkpoint stores it as an array. */
typedef struct {
    double iterations;
    double momentum, momentum_ceiling;
    double overshot;       /* the last extrapolation raised the merit, and must be taken back */
    double merits[WINDOW]; /* the latest first */
    double revivals;
    double converged;
} convergence_state;

typedef struct {
    double objective; /* loss and penalties */
    double baseline;  /* the objective of a model that has learnt nothing */
    double size;      /* of the terms that cancel in the objective */
    double epsilon;   /* of the precision that they were computed in */
    double moved;     /* about what the last step was worth, free of that cancellation */
} iteration_outcome;

convergence_state convergence_begin(void);
void convergence_advance(convergence_state *convergence, iteration_outcome outcome, double tol);
