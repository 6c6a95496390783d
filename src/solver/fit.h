/* The inside of a solver, shared by the files of this layer. All numbers are in the matrix's stored
 * units. */
#pragma once

#include "dist/products.h"
#include "solver/convergence.h"
#include "solver/solver.h"

/* A half-step moves `current` to a minimum, then sets `ahead` a little further along. The other
 * side's half-step sees `ahead`. Without extrapolation the two are one. */
typedef struct {
    dist_factor current, extrapolated;
    dist_factor *ahead;
    factor_sums sums;
} fit_side;

struct nmf_solver {
    const dist_matrix *matrix;
    parnmf_options options; /* with no AUTO left */
    update_rule rule;
    factor_workspace workspace;
    fit_side sides[2];      /* by parnmf_factor */
    dist_factor kl_product; /* for W's next half-step; computing it yields the loss */
    double *scalars;        /* the convergence, then the sums of both sides */
    int64_t scalar_count;
    convergence_state *convergence;
    double baseline;            /* the loss of a model that has learnt nothing */
    double *linear, *quadratic; /* k each: the row_problem of the half-step at hand */
    double *scales;             /* k, for whoever rescales components */
    parnmf_progress *history;
    int64_t history_capacity;
    double began; /* by clock_seconds(), less the time spent before */
    parnmf_summary summary;
};

static inline bool is_multiplicative(const nmf_solver *s) {
    return s->rule != RULE_HALS;
}

/* Zeros stay. */
static inline void invert_scales(const nmf_solver *s) {
    for (int c = 0; c < s->options.k; c++)
        s->scales[c] = s->scales[c] > 0 ? 1 / s->scales[c] : 0;
}

typedef struct {
    double momentum;
    bool unpenalized;
    int extra_sweeps;
} step_style;

/* iterate.c */
void reset_extrapolation(nmf_solver *s,
                         parnmf_factor side); /* `ahead` and the sums follow `current` */
void take_half_step(nmf_solver *s, parnmf_factor side, step_style style);
void take_steps(nmf_solver *s, step_style style);
double kl_divergence(const nmf_solver *s, double log_term); /* from the sum of x log(x / model) */
double prepare_kl_step(nmf_solver *s);                      /* returns the divergence */
bool measure_baseline(nmf_solver *s, parnmf_error *error);

/* The sums of H that belong with W's `ahead` in the reported loss. */
static inline component_sum reported_h(const nmf_solver *s, component_sum of_ahead) {
    return s->options.loss == PARNMF_KL ? of_ahead : of_ahead - AHEAD_SUM + CURRENT_SUM;
}

/* penalty.c */
bool is_penalized(const parnmf_options *options);
double penalty_value(const nmf_solver *s);
void pose_row_penalty(nmf_solver *s, parnmf_factor side, bool penalized);
bool blame_penalty(const nmf_solver *s, parnmf_error *error);

/* repair.c */
bool is_dead(const nmf_solver *s, int component);
bool repair_components(nmf_solver *s); /* true if it changed a factor */

/* start/anchors.c. Fills one factor, which it names. */
int anchor_candidates(int k);
bool start_anchors(nmf_solver *s, parnmf_factor *filled, parnmf_error *error);

/* start/nndsvd.c */
bool start_nndsvd(nmf_solver *s, parnmf_error *error);

/* start/start.c: positive, and mostly small, so that random components are far from parallel. */
double spiky_draw(uint64_t key);
