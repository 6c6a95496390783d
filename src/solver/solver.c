/* A solver's life: its options and its memory. */
#include "solver/search.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/row_penalty.h"
#include "comm/collective.h"
#include "dist/double_copy.h"

#include <math.h>
#include <string.h>

/* The work of choosing anchors grows as k^3, and the memory on every rank as k^2. */
enum { MOST_ANCHORS = 2048 };

parnmf_options solver_resolve_options(const parnmf_options *options) {
    parnmf_options resolved = *options;
    if (resolved.missing) { /* the other starts and the search would take unknown cells for zeros */
        resolved.solver = PARNMF_SOLVER_NEWTON;
        resolved.init = PARNMF_INIT_RANDOM;
        resolved.refine = 0;
    }
    if (resolved.solver == PARNMF_SOLVER_AUTO)
        resolved.solver = loss_operations_for(resolved.loss)->default_solver;
    if (resolved.init == PARNMF_INIT_AUTO)
        resolved.init = resolved.solver == PARNMF_SOLVER_MU ? PARNMF_INIT_NNDSVDA
                        : resolved.k <= MOST_ANCHORS        ? PARNMF_INIT_ANCHORS
                                                            : PARNMF_INIT_RANDOM;
    /* A multiplicative update could never move NNDSVD's zeros. */
    if (resolved.init == PARNMF_INIT_NNDSVD && resolved.solver != PARNMF_SOLVER_HALS)
        resolved.init = PARNMF_INIT_NNDSVDA;
    if (resolved.refine == PARNMF_REFINE_AUTO && resolved.solver == PARNMF_SOLVER_MU)
        resolved.refine = 0;
    return resolved;
}

bool solver_check_k(int k, const parnmf_known *known, long long rows, long long cols,
                    parnmf_error *error) {
    long long most = min64(PARNMF_MAX_K, min64(rows, cols) + (known ? known->fixed : 0));
    return (k >= 1 && k <= most) ||
           fail(error, PARNMF_BAD_ARGUMENT,
                "k = %d is impossible for a %lld x %lld matrix: it must be from 1 to %lld", k, rows,
                cols, most);
}

static void create_side(nmf_solver *s, parnmf_factor which, parnmf_error *error) {
    fit_side *side = &s->sides[which];
    bool extrapolates = s->options.solver != PARNMF_SOLVER_MU, with_gram = s->loss->uses_gram;
    factor_create(&side->current, &s->workspace, which, !extrapolates, error);
    if (extrapolates)
        factor_create(&side->extrapolated, &s->workspace, which, true, error);
    double *sums = allocate_zeroed(factor_sums_size(s->options.k, with_gram), sizeof *sums, error);
    if (sums)
        side->sums = factor_sums_at(sums, s->options.k, with_gram);
}

/* Does not communicate. The options are resolved. */
static nmf_solver *allocate_solver(const dist_matrix *matrix, const parnmf_options *options,
                                   parnmf_error *error) {
    nmf_solver *s = allocate(1, sizeof *s, error);
    if (!s)
        return NULL;
    const loss_operations *loss = loss_operations_for(options->loss);
    *s = (nmf_solver){.options = *options,
                      .loss = loss,
                      .rule = matrix->missing                       ? RULE_NEWTON
                              : options->solver == PARNMF_SOLVER_MU ? loss->mu_rule
                                                                    : loss->default_rule,
                      .given_matrix = matrix,
                      .matrix = matrix,
                      .convergence = convergence_begin(),
                      .linear = allocate_zeroed(penalty_size(options->k), sizeof(double), error),
                      .scales = allocate(options->k, sizeof(double), error),
                      .search_state =
                          loss->search ? allocate_zeroed(1, loss->search->state_size, error) : NULL,
                      .began = clock_seconds() - matrix->seconds};
    if (!s->linear || !workspace_create(&s->workspace, matrix, options->k, error))
        return s;
    s->quadratic = s->linear + options->k;
    s->row_prior = s->linear + prior_place(options->k);
    create_side(s, PARNMF_W, error);
    create_side(s, PARNMF_H, error);
    if (loss->stores_products && !matrix->missing)
        factor_create(&s->stored_products, &s->workspace, PARNMF_W, true, error);
    return s;
}

static void describe_setup(nmf_solver *s) {
    const dist_matrix *matrix = s->matrix;
    s->summary = (parnmf_summary){.svd_bound = (double)NAN,
                                  .precision = matrix->precision,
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
    nmf_solver *s = NULL;
    if (!options->missing != !matrix->missing)
        record_failure(error, PARNMF_BAD_ARGUMENT,
                       "give the same `missing` to read a matrix and to fit it");
    else if (solver_check_options(options, comm_size(matrix->comm), error) &&
             (matrix->streamed ||
              solver_check_k(options->k, options->known, matrix->axes[PARNMF_W].length,
                             matrix->axes[PARNMF_H].length, error))) {
        parnmf_options resolved = solver_resolve_options(options);
        if (!matrix->streamed &&
            resolved.k > min64(matrix->axes[PARNMF_W].length, matrix->axes[PARNMF_H].length)) {
            resolved.init = PARNMF_INIT_RANDOM; /* the others find all k components in X */
            resolved.refine = 0;
        }
        if (matrix->streamed && resolved.max_iter == 0) /* only a pass finds the sums of W */
            resolved.max_iter = 1;
        s = allocate_solver(matrix, &resolved, error);
    }
    if (!agree(matrix->comm, error) || !s || !guide_create(s, error) ||
        !s->loss->baseline(matrix, &s->baseline, error)) {
        solver_destroy(&s);
        return NULL;
    }
    s->sides[PARNMF_W].current.unit = matrix->unit;
    if (matrix->missing)
        s->prior = prior_begin(s);
    describe_setup(s);
    return s;
}

/* Collective. A solver like s, but for its matrix and its k. Spare components begin with zeros,
 * which the solver mu could never move. */
static nmf_solver *create_like(const nmf_solver *s, const dist_matrix *matrix, int k,
                               parnmf_error *error) {
    parnmf_options options = s->options;
    options.k = k;
    if (k > s->options.k)
        options.solver = s->loss->default_solver;
    nmf_solver *like = allocate_solver(matrix, &options, error);
    if (agree(matrix->comm, error) && like && (!s->guide.offsets || guide_create(like, error)))
        like->baseline = s->baseline;
    else
        solver_destroy(&like);
    return like;
}

nmf_solver *trial_create(const nmf_solver *s, int k, parnmf_error *error) {
    trim_heap(s->matrix); /* of the trial before */
    return create_like(s, s->matrix, k, error);
}

static void free_model(nmf_solver *s) {
    for (fit_side *side = s->sides; side < s->sides + 2; side++) {
        factor_destroy(&side->current);
        factor_destroy(&side->extrapolated);
        free(side->sums.fit);
    }
    factor_destroy(&s->stored_products);
    factor_destroy(&s->earlier.products);
    workspace_destroy(&s->workspace);
}

/* Frees all but the model. */
static void free_rest(nmf_solver *s) {
    free(s->linear);
    free(s->scales);
    free(s->guide.offsets);
    free(s->guide.entries);
    free(s->guide.sums);
    free(s->earlier.learnt);
    free(s->learnt);
    free(s->search_state);
    free(s->history);
    double_copy_destroy(&s->double_matrix);
    free(s);
}

/* Gives s the model of `donor`, and frees the rest of that. */
static void take_model(nmf_solver *s, nmf_solver *donor) {
    free_model(s);
    s->matrix = donor->matrix;
    s->workspace = donor->workspace;
    s->convergence = donor->convergence;
    s->stored_products = donor->stored_products;
    s->stored_products.workspace = &s->workspace;
    for (int side = 0; side < 2; side++) {
        s->sides[side] = donor->sides[side];
        s->sides[side].current.workspace = s->sides[side].extrapolated.workspace = &s->workspace;
    }
    s->summary.precision = s->matrix->precision;
    free_rest(donor);
}

void trial_adopt(nmf_solver *s) {
    take_model(s, s->trial);
    s->trial = NULL;
}

/* The factors keep their values, so the loss that was last reported is still theirs. */
static bool move_model(nmf_solver *s, const dist_matrix *matrix, parnmf_error *error) {
    nmf_solver *moved = create_like(s, matrix, s->options.k, error);
    if (!moved)
        return false;
    int64_t sum_count = factor_sums_size(s->options.k, s->loss->uses_gram);
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++) {
        factor_visit(solver_factor(s, side), solver_factor(moved, side), NULL, NULL, 0);
        factor_visit(extrapolated(s, side), extrapolated(moved, side), NULL, NULL, 0);
        memcpy(moved->sides[side].sums.fit, s->sides[side].sums.fit,
               (size_t)sum_count * sizeof(double));
    }
    moved->convergence = s->convergence;
    convergence_forget(&moved->convergence);
    take_model(s, moved);
    refresh_model(s);
    return true;
}

bool use_double_copy(nmf_solver *s, bool wanted, parnmf_error *error) {
    if (wanted && !s->double_matrix)
        s->double_matrix = double_copy_create(s->given_matrix, error);
    const dist_matrix *matrix = wanted ? s->double_matrix : s->given_matrix;
    for (nmf_solver *model = s; matrix && model; model = model->trial)
        if (model->matrix != matrix && !move_model(model, matrix, error))
            return false;
    return matrix != NULL;
}

void solver_destroy(nmf_solver **solver) {
    for (nmf_solver *s = *solver, *next = NULL; s; s = next) {
        next = s->trial;
        free_model(s);
        free_rest(s);
    }
    *solver = NULL;
}

dist_factor *solver_factor(const nmf_solver *solver, parnmf_factor which) {
    return (dist_factor *)&solver->sides[which].current;
}

const parnmf_summary *solver_summary(const nmf_solver *solver) {
    return &solver->summary;
}

const double *solver_row_penalty(const nmf_solver *solver) {
    return solver->linear;
}

const double *solver_learnt(const nmf_solver *solver) {
    return solver->learnt;
}

const double *solver_weight_sums(const nmf_solver *solver) {
    return reported_sums(solver, PARNMF_W);
}

const parnmf_progress *solver_history(const nmf_solver *solver, int *count) {
    *count = solver->summary.iterations;
    return solver->history;
}

parnmf_precision solver_precision(const nmf_solver *solver) {
    return solver->matrix->precision;
}
