/* How far to extrapolate and when to stop, decided from the objective of each iteration. Every rank
 * keeps the same copy. No threshold here has units. */
#pragma once

#include <stdbool.h>

enum { WINDOW = 5 }; /* iterations over which progress is judged */

typedef struct {
    int iterations;
    double loss, objective; /* after the last of them, without and with the penalties */
    double momentum, momentum_ceiling;
    bool overshot; /* the last extrapolation raised the objective, and must be taken back */
    bool converged;
    /* The last objectives, the latest first; for a nearly exact fit, its squared steps. */
    double window[WINDOW];
    int revivals; /* how often dead components were drawn anew */
} convergence_state;

typedef struct {
    double loss, objective;
    double baseline;     /* the objective of a model that has learnt nothing */
    double size;         /* of the terms that cancel in the objective */
    double epsilon;      /* of the precision that they were computed in */
    double squared_step; /* about what the iteration gained, free of that cancellation */
} iteration_outcome;

convergence_state convergence_begin(void);
void convergence_advance(convergence_state *convergence, iteration_outcome outcome, double tol);
