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
    bool exact;        /* the objective is so small that it is mostly rounding */
    bool needs_digits; /* the precision no longer serves; the driver acts on this at once */
    /* The last objectives, the latest first; for an exact fit, its squared steps. */
    double window[WINDOW];
    int revivals; /* how often dead components were drawn anew */
} convergence_state;

typedef struct {
    double loss, objective;
    double baseline;           /* the objective of a model that has learnt nothing */
    double size;               /* of the terms that cancel in the objective */
    double epsilon;            /* of the precision that they were computed in */
    double squared_step;       /* about what the iteration gained, free of that cancellation */
    double smallest_component; /* the least |w|^2 |h|^2 of a live one, in the same units */
} iteration_outcome;

convergence_state convergence_begin(void);

/* Forgets the objectives so far, when those to come cannot be compared with them. */
void convergence_forget(convergence_state *convergence);

/* The objective has been redefined, and has changed by this much at the latest factors. */
void convergence_shift(convergence_state *convergence, double change);

/* What progress is measured against. On text a fit explains little, so that is what it has
 * explained; once it explains most, it is what is left. */
double objective_scale(double objective, double baseline);

void convergence_advance(convergence_state *convergence, iteration_outcome outcome, double tol);
