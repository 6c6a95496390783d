/* The losses. Each is a file in losses/ and a row of the table in loss.c; no other file of the
 * solver asks which loss it has. Y stands for the model W H. */
#pragma once

#include "dist/layout.h"
#include "kernels/kernels.h"

typedef struct nmf_solver nmf_solver;
typedef struct search_operations search_operations; /* in solver/search.h */

/* Sums over all cells of X and Y, from which the value of every loss follows. */
typedef struct {
    double x_sum, x_squares;
    double y_sum, y_squares;
    entry_sums entries;
} model_sums;

typedef struct {
    int degree; /* multiplying X and Y by a multiplies the loss by a^degree */
    parnmf_solver default_solver;
    update_rule default_rule, mu_rule; /* the row update of that solver, and of the solver mu */

    /* If so, a zero of X costs y^2 / 2, and a half-step needs the other factor's Gram matrix.
     * Otherwise it costs y, and a half-step needs the other factor's sums. */
    bool uses_gram;
    /* If so, `evaluate` measures the two extrapolated factors, and stores the product that W's next
     * half-step needs. Otherwise it measures the extrapolated W with the current H. */
    bool stores_products;
    bool uses_log_term;    /* of entry_sums, which is costly */
    bool starts_from_root; /* the anchors start fits the square root of X first */

    /* See seed_guide.c. Much more emphasis would make a topic of the seed words alone. */
    double seed_emphasis;
    bool keeps_guide;

    /* Collective. The loss of a model that has learnt nothing. */
    bool (*baseline)(const dist_matrix *matrix, double *loss, parnmf_error *error);
    /* Collective. Call it after an iteration, whose loss it returns, and after any other change to
     * the factors, so that what it stores is fresh. */
    double (*evaluate)(nmf_solver *s);
    double (*from_sums)(const model_sums *sums);
    /* What predicting y for a non-zero x costs, beyond what it would cost for a zero. The sum of
     * x - y, which is 0 for a prediction with the right total, may be left out. */
    double (*non_zero_cost)(double x, double y);

    const search_operations *search; /* for a better optimum; NULL if the loss has none */
    bool searches_in_passes;         /* it can go on where X is streamed */
} loss_operations;

const loss_operations *loss_operations_for(parnmf_loss loss);

/* |Y|^2 = <W'W, HH'>, from the lower triangles. The rows of HH' lie `h_stride` apart. */
double squares_from_grams(const double *w_gram, const double *h_gram, int k, int h_stride);

/* Turns the sums of Y over all cells into those over the known cells. */
void keep_known_cells(model_sums *sums, parnmf_missing missing);

/* |X - Y|^2 = |X|^2 - 2 <X, Y> + |Y|^2. Every loss reports its root as the relative error. */
double squared_error(const model_sums *sums);

/* value * unit^power. It overflows only if the result does. */
double times_power(double value, double unit, int power);
