/* A solver's life: its memory, and its state for checkpoints. */
#include "solver/fit.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/collective.h"

#include <math.h>
#include <string.h>

/* The work of choosing anchors grows as k^3, and is done on one core. */
enum { MOST_ANCHORS = 512 };

parnmf_options solver_resolve_options(const parnmf_options *options) {
    parnmf_options resolved = *options;
    if (resolved.solver == PARNMF_SOLVER_AUTO)
        resolved.solver = resolved.loss == PARNMF_KL ? PARNMF_SOLVER_AMU : PARNMF_SOLVER_HALS;
    if (resolved.init == PARNMF_INIT_AUTO)
        resolved.init = resolved.solver == PARNMF_SOLVER_MU ? PARNMF_INIT_NNDSVDA
                        : resolved.k <= MOST_ANCHORS        ? PARNMF_INIT_ANCHORS
                                                            : PARNMF_INIT_RANDOM;
    /* A multiplicative update could never move NNDSVD's zeros. */
    if (resolved.init == PARNMF_INIT_NNDSVD && resolved.solver != PARNMF_SOLVER_HALS)
        resolved.init = PARNMF_INIT_NNDSVDA;
    return resolved;
}

static update_rule rule_for(const parnmf_options *options) {
    if (options->solver == PARNMF_SOLVER_MU)
        return options->loss == PARNMF_KL ? RULE_MU_KL : RULE_MU_FROBENIUS;
    return options->solver == PARNMF_SOLVER_AMU ? RULE_AMU_KL : RULE_HALS;
}

bool solver_check_k(int k, long long rows, long long cols, parnmf_error *error) {
    long long most = min64(PARNMF_MAX_K, min64(rows, cols));
    return (k >= 1 && k <= most) ||
           fail(error, PARNMF_BAD_ARGUMENT,
                "k = %d is impossible for a %lld x %lld matrix: it must be from 1 to %lld", k, rows,
                cols, most);
}

static void create_side(nmf_solver *s, parnmf_factor which, double *sums, parnmf_error *error) {
    fit_side *side = &s->sides[which];
    bool extrapolates = s->options.solver != PARNMF_SOLVER_MU;
    factor_create(&side->current, &s->workspace, which, !extrapolates, error);
    if (extrapolates)
        factor_create(&side->extrapolated, &s->workspace, which, true, error);
    side->ahead = extrapolates ? &side->extrapolated : &side->current;
    side->sums = factor_sums_at(sums, s->options.k, s->options.loss == PARNMF_FROBENIUS);
}

static void allocate_solver(nmf_solver *s, parnmf_error *error) {
    int k = s->options.k;
    int64_t course_size = sizeof(convergence_state) / (sizeof(double));
    int64_t sums_size = factor_sums_size(k, s->options.loss == PARNMF_FROBENIUS);
    s->scalar_count = course_size + 2 * sums_size;
    s->scalars = allocate_zeroed(s->scalar_count, sizeof(double), error);
    s->linear = allocate_zeroed(k, sizeof(double), error);
    s->quadratic = allocate_zeroed(k, sizeof(double), error);
    s->scales = allocate(k, sizeof(double), error);
    if (!workspace_create(&s->workspace, s->matrix, k, error))
        return;
    s->convergence = (convergence_state *)s->scalars;
    *s->convergence = convergence_begin();
    create_side(s, PARNMF_W, s->scalars + course_size, error);
    create_side(s, PARNMF_H, s->scalars + course_size + sums_size, error);
    s->sides[PARNMF_W].current.unit = s->matrix->unit;
    if (s->options.loss == PARNMF_KL)
        factor_create(&s->kl_product, &s->workspace, PARNMF_W, true, error);
}

static void describe_setup(nmf_solver *s) {
    const dist_matrix *matrix = s->matrix;
    s->summary = (parnmf_summary){.svd_bound = (double)NAN,
                                  .solver = s->options.solver,
                                  .init = s->options.init,
                                  .grid_rows = matrix->grid_rows,
                                  .grid_cols = matrix->grid_cols,
                                  .threads = matrix->threads,
                                  .kernels = s->workspace.kernels->name,
                                  .layout_seconds = matrix->seconds};
    dist_load(&s->workspace, &s->summary.bytes_sent_per_iteration, &s->summary.imbalance);
}

nmf_solver *solver_create(const dist_matrix *matrix, const parnmf_options *options,
                          parnmf_error *error) {
    nmf_solver *s = allocate_zeroed(1, sizeof *s, error);
    if (s && solver_check_options(options, comm_size(matrix->comm), error) &&
        solver_check_k(options->k, matrix->axes[PARNMF_W].length, matrix->axes[PARNMF_H].length,
                       error)) {
        s->began = clock_seconds() - matrix->seconds;
        s->matrix = matrix;
        s->options = solver_resolve_options(options);
        s->rule = rule_for(&s->options);
        allocate_solver(s, error);
    }
    if (agree(matrix->comm, error) && s && measure_baseline(s, error))
        describe_setup(s);
    else
        solver_destroy(&s);
    return s;
}

void solver_destroy(nmf_solver **solver) {
    nmf_solver *s = *solver;
    if (!s)
        return;
    for (fit_side *side = s->sides; side < s->sides + 2; side++) {
        factor_destroy(&side->current);
        factor_destroy(&side->extrapolated);
    }
    factor_destroy(&s->kl_product);
    workspace_destroy(&s->workspace);
    free(s->scalars);
    free(s->linear);
    free(s->quadratic);
    free(s->scales);
    free(s->history);
    release(solver);
}

dist_factor *solver_factor(const nmf_solver *solver, parnmf_factor which) {
    return (dist_factor *)&solver->sides[which].current;
}

const parnmf_summary *solver_summary(const nmf_solver *solver) {
    return &solver->summary;
}

const double *solver_row_penalty(const nmf_solver *solver, bool quadratic) {
    return quadratic ? solver->quadratic : solver->linear;
}

const parnmf_progress *solver_history(const nmf_solver *solver, int *count) {
    *count = (int)solver->convergence->iterations;
    return solver->history;
}

solver_state solver_get_state(nmf_solver *solver) {
    fit_side *w = &solver->sides[PARNMF_W], *h = &solver->sides[PARNMF_H];
    w->current.unit = 1;
    return (solver_state){w->ahead == &w->current ? 2 : 4,
                          {"W", "H", "W_ahead", "H_ahead"},
                          {&w->current, &h->current, w->ahead, h->ahead},
                          solver->scalar_count,
                          solver->scalars};
}

bool solver_resume(nmf_solver *s, const parnmf_progress *history, int count, parnmf_error *error) {
    if (count < 1 || count != s->convergence->iterations)
        record_failure(error, PARNMF_BAD_INPUT, "the saved history does not match the saved state");
    else if (reserve(&s->history, &s->history_capacity, count, sizeof *history, error))
        memcpy(s->history, history, (size_t)count * sizeof *history);
    if (!agree(s->matrix->comm, error))
        return false;
    s->began -= history[count - 1].seconds;
    factor_refresh_ghosts(s->sides[PARNMF_W].ahead);
    factor_refresh_ghosts(s->sides[PARNMF_H].ahead);
    if (s->options.loss == PARNMF_KL)
        prepare_kl_step(s);
    return true;
}
