/* The inside of a solver, shared by the files of this layer. All numbers are in the matrix's stored
 * units. A "ghost" is a rank's copy of a factor's row that another rank owns (dist/axis.h). */
#pragma once

#include "base/learnt_sums.h"
#include "dist/products.h"
#include "solver/convergence.h"
#include "solver/loss.h"
#include "solver/solver.h"

/* A half-step moves `current` toward a minimum, then sets `extrapolated` a little further along
 * that step. The other factor's half-step sees `extrapolated`. The solver mu has only `current`. */
typedef struct {
    dist_factor current, extrapolated;
    factor_sums sums; /* one allocation, which begins at `fit` */
} fit_side;

/* See prior.c. */
typedef struct {
    double noise;          /* twice the loss that a cell is expected to have */
    double variance;       /* of the prior */
    double uncertainty[2]; /* by parnmf_factor: an entry's mean posterior variance */
    double pace;           /* the share of a step that is taken; negative if the noise last fell */
} learnt_prior;

/* For each seeded topic, the owned rows that have its words; seed_guide.c says what for. */
typedef struct {
    int64_t row;
    double y;
} guide_entry;

typedef struct {
    double y, y_squares, cross, log_term;
} guide_sums;

typedef struct {
    int64_t *offsets; /* into `entries`, by component; NULL if the fit has no guide */
    guide_entry *entries;
    guide_sums *sums; /* to work in */
} seed_guide;

/* See earlier.c. Without an update, all is zero. */
typedef struct {
    double *learnt;       /* as in base/learnt_sums.h, but for the solver's H and unit */
    dist_factor products; /* what they add to H's */
    double squares;       /* of the product of their factors */
} earlier_rows;

struct nmf_solver {
    parnmf_options options; /* resolved */
    const loss_operations *loss;
    update_rule rule;
    double baseline; /* the loss of a model that has learnt nothing */

    const dist_matrix *given_matrix;
    dist_matrix *double_matrix; /* its copy, once single precision has ceased to serve; or NULL */
    bool stays_in_single;       /* for lack of memory */

    /* The model. */
    const dist_matrix *matrix; /* one of those two */
    factor_workspace workspace;
    fit_side sides[2];           /* by parnmf_factor */
    dist_factor stored_products; /* for W's next half-step, if the loss stores them */
    convergence_state convergence;
    earlier_rows earlier;
    double *learnt;     /* once finished: as in base/learnt_sums.h */
    learnt_prior prior; /* if X has unknown cells */

    double *linear, *quadratic, *row_prior; /* of the half-step at hand: one row_penalty.h array */
    double *scales;                         /* k, for whoever rescales components */

    seed_guide guide;

    nmf_solver *trial; /* a second model, which the search works on (search.h); or NULL */
    void *search_state;
    const kl_tempering *tempering; /* of the iteration at hand, if a search has set it */

    parnmf_progress *history; /* of summary.iterations records */
    int64_t history_capacity;
    double began; /* by clock_seconds(), less the time spent before */
    parnmf_summary summary;
};

/* The copy of a factor that the other factor's half-step sees. It has ghosts. */
static inline dist_factor *extrapolated(const nmf_solver *s, parnmf_factor which) {
    const fit_side *side = &s->sides[which];
    return (dist_factor *)(side->extrapolated.rows ? &side->extrapolated : &side->current);
}

/* Whether the reported loss is that of this factor's `extrapolated`, or of its `current`. */
static inline bool reports_extrapolated(const nmf_solver *s, parnmf_factor which) {
    return which == PARNMF_W || s->loss->stores_products;
}

/* For each component of the factor whose loss is reported: its sum, and its sum of squares. */
static inline double *reported_sums(const nmf_solver *s, parnmf_factor which) {
    return s->sides[which]
        .sums.components[reports_extrapolated(s, which) ? EXTRAPOLATED_SUM : CURRENT_SUM];
}

static inline double *reported_squares(const nmf_solver *s, parnmf_factor which) {
    return s->sides[which]
        .sums.components[reports_extrapolated(s, which) ? EXTRAPOLATED_SQUARES : CURRENT_SQUARES];
}

static inline bool is_multiplicative(const nmf_solver *s) {
    return s->rule != RULE_HALS;
}

/* The fixed components come first, and then the seeded ones. Together they are the known ones,
 * which keep their places through a search. */
static inline int fixed_count(const nmf_solver *s) {
    return s->options.known ? s->options.known->fixed : 0;
}

static inline int known_count(const nmf_solver *s) {
    return s->options.known ? s->options.known->fixed + s->options.known->seeded : 0;
}

/* With all components fixed there is one optimum. */
static inline bool has_search(const nmf_solver *s) {
    return s->loss->search && s->options.refine != 0 && fixed_count(s) < s->options.k &&
           (!s->matrix->streamed || s->loss->searches_in_passes);
}

/* What gives a squared length the units of the loss. */
static inline double loss_per_square(const nmf_solver *s) {
    return times_power(1, typical_value(s->matrix), s->loss->degree - 2);
}

/* Zeros stay. */
static inline void invert_scales(const nmf_solver *s) {
    for (int c = 0; c < s->options.k; c++)
        s->scales[c] = s->scales[c] > 0 ? 1 / s->scales[c] : 0;
}

/* iterate.c. All but model_total are collective. */
typedef struct {
    double momentum;
    bool unpenalized;
    bool before_known; /* in a start, before the known components have their places */
    int extra_sweeps;
    const dist_factor *products; /* with X, if they have been taken already */
} step_style;

/* `extrapolated` and the sums follow `current`. */
void reset_extrapolation(nmf_solver *s, parnmf_factor side);
/* Takes up new values in both `current` factors. */
void restart_from_current(nmf_solver *s);
/* Renews the ghosts and the stored products, once the owned rows and the sums are in place. */
void refresh_model(nmf_solver *s);
/* Sets s->linear and s->quadratic. Not collective. */
void pose_row_problem(nmf_solver *s, parnmf_factor side, bool penalized);
void take_half_step(nmf_solver *s, parnmf_factor side, step_style style);
void take_steps(nmf_solver *s, step_style style); /* W's, then H's */
/* Takes an iteration's loss into s->convergence. Fails if a factor is no longer finite. */
bool judge_iteration(nmf_solver *s, double loss, parnmf_error *error);
/* One plain iteration: repairs, both half-steps, and their judgement. */
bool take_iteration(nmf_solver *s, parnmf_error *error);
double affordable_smoothing(const nmf_solver *s); /* from 0 to 1; not collective */
double model_total(const nmf_solver *s);          /* the sum of all cells of W H */

/* solver.c. Collective. Moves the model and its trial to the double copy of a matrix of single
 * precision, or back. */
bool use_double_copy(nmf_solver *s, bool wanted, parnmf_error *error);

/* pass.c. Collective. What take_iteration is for an X in memory. */
bool take_pass(nmf_solver *s, parnmf_error *error);

/* earlier.c. The first takes up a model's H and sums, once the solver has been started. The third
 * fills the owned rows of H's products, and returns what the earlier rows add to loss->evaluate.
 * Both are collective. `labels` has each column's local index. */
bool take_earlier_rows(nmf_solver *s, factor_source h, const double *learnt, parnmf_error *error);
void add_earlier_sums(nmf_solver *s); /* to W's */
double begin_with_earlier_products(const nmf_solver *s, const int32_t *labels,
                                   const dist_factor *products);

/* hals_sweeps.c */
int hals_sweeps(const nmf_solver *s, parnmf_factor side);

/* penalty.c */
bool is_penalized(const parnmf_options *options);
double penalty_value(const nmf_solver *s);
void pose_row_penalty(nmf_solver *s, parnmf_factor side, bool penalized);
bool blame_penalty(const nmf_solver *s, parnmf_error *error);

/* prior.c. All but prior_value are for a matrix with unknown cells only. */
learnt_prior prior_begin(const nmf_solver *s);
void pose_prior(const nmf_solver *s, parnmf_factor side); /* fills s->row_prior */
double prior_value(const nmf_solver *s);
void learn_prior(nmf_solver *s); /* after an iteration has been judged */
void archive_prior(learnt_prior *prior, state_archive *archive);
/* Leaves W's in s->row_prior, for components in this order, times s->scales, in X's units. */
void finish_prior(const nmf_solver *s, const int *order);

/* seed_guide.c. The first three are collective. */
bool guide_create(nmf_solver *s, parnmf_error *error);
double guide_value(const nmf_solver *s); /* its part of the objective */
void guide_row_problem(nmf_solver *s);   /* adds it to W's row problem and stored products */
void guide_end(nmf_solver *s);
void guide_end_when_due(nmf_solver *s); /* after each iteration that follows the search */

/* repair.c */
bool is_dead(const nmf_solver *s, int component);
bool repair_components(nmf_solver *s); /* true if it changed a factor */

/* start/anchors.c. Fills one factor, which it names. */
bool start_anchors(nmf_solver *s, parnmf_factor *filled, parnmf_error *error);

/* start/known.c. Collective. The first puts the known components, or their square roots, into a
 * start that has been taken up. The second writes the fixed ones into their places again. */
bool place_known(nmf_solver *s, bool as_roots, parnmf_error *error);
void restore_fixed(nmf_solver *s);

/* start/nndsvd.c */
bool start_nndsvd(nmf_solver *s, parnmf_error *error);

/* start/start.c: positive, and mostly small, so that random components are far from parallel. */
double spiky_draw(uint64_t key);
