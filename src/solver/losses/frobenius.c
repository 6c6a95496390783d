/* The Frobenius loss, |X - W H|^2 / 2. */
#include "solver/fit.h"

extern const search_operations grow_and_merge;

/* The loss of the zero model. */
static bool baseline(const dist_matrix *matrix, double *loss, parnmf_error *error) {
    (void)error;
    *loss = matrix->squares / 2;
    return true;
}

/* H's half-step has already summed |W H|^2 / 2 - <X, W H>. */
static double evaluate(nmf_solver *s) {
    return s->baseline + *s->sides[PARNMF_H].sums.fit;
}

static double from_sums(const model_sums *sums) {
    return squared_error(sums) / 2;
}

static double non_zero_cost(double x, double y) {
    return x * (x / 2 - y);
}

const loss_operations frobenius_loss = {
    .degree = 2,
    .default_solver = PARNMF_SOLVER_HALS,
    .default_rule = RULE_HALS,
    .mu_rule = RULE_MU_FROBENIUS,
    .uses_gram = true,
    .seed_emphasis = 2.5,
    .keeps_guide = true,
    .baseline = baseline,
    .evaluate = evaluate,
    .from_sums = from_sums,
    .non_zero_cost = non_zero_cost,
    .search = &grow_and_merge,
};
