/* The Kullback-Leibler divergence: the sum over all cells of x log(x / y) - x + y, for Y = W H. */
#include "solver/fit.h"

#include "dist/margins.h"

#include <math.h>

extern const search_operations annealing;

static double from_sums(const model_sums *sums) {
    return sums->entries.log_term - sums->x_sum + sums->y_sum;
}

/* W's next half-step needs (X / Y) H'. Taking that product visits every x / y, and so gives the
 * divergence for the price of the logarithms. */
static double evaluate(nmf_solver *s) {
    model_sums sums = {.x_sum = s->matrix->sum, .y_sum = model_total(s)};
    const dist_factor *w = extrapolated(s, PARNMF_W), *h = extrapolated(s, PARNMF_H);
    if (s->matrix->missing) /* a Newton step has no use for that product */
        sums.entries = dist_measure(w, h, true);
    else
        sums.entries.log_term = dist_multiply(h, w, &s->stored_products);
    keep_known_cells(&sums, s->matrix->missing);
    return from_sums(&sums);
}

static double non_zero_cost(double x, double y) {
    return x * log(x / y);
}

const loss_operations kl_loss = {
    .degree = 1,
    .default_solver = PARNMF_SOLVER_AMU,
    .default_rule = RULE_AMU_KL,
    .mu_rule = RULE_MU_KL,
    .stores_products = true,
    .uses_log_term = true,
    .starts_from_root = true,
    .seed_emphasis = 30,
    /* The zero model's divergence is infinite, so take the best model of rank one. */
    .baseline = independence_divergence,
    .evaluate = evaluate,
    .from_sums = from_sums,
    .non_zero_cost = non_zero_cost,
    .search = &annealing,
    .searches_in_passes = true,
};
