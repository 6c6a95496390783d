/* What keeps a fit with unknown cells from overfitting the known ones. Each entry of W and H has a
 * normal prior. Its mean t makes W H the mean of X, and the fit learns its variance and the noise
 * as it goes (empirical Bayes). A row w with n known cells then pays
 *
 *     (noise / variance + n uncertainty) |w - t|^2 / 2
 *
 * The second term stands for the other factor's posterior variance, as in variational Bayes.
 * Without it, rows with many cells would build on columns with few, as if those were certain.
 * On data without noise both terms vanish. The KL loss grows only in proportion to a row, so there
 * a row that is larger than the mean has its penalty divided by that ratio. */
#include "solver/fit.h"

#include <math.h>

/* However many weights there are, so much of the cells is taken to show the noise. */
#define LEAST_SPARE_CELLS 0.05

static double typical_weight(const nmf_solver *s) {
    return sqrt(mean_value(s->matrix) / s->options.k);
}

/* Of the known cells. */
static double x_variance(const dist_matrix *x) {
    double mean_square = x->squares / x->known_cells;
    return fmax(mean_square - mean_value(x) * mean_value(x), 1e-12 * mean_square);
}

/* Gives a variance of X the units of the loss. */
static double as_loss(const nmf_solver *s, double variance) {
    return times_power(variance, mean_value(s->matrix), s->loss->degree - 2);
}

/* The prior begins wide enough to explain all of X's variance without the means of its rows and
 * columns. From a narrow one, a fit might never see past those. */
learnt_prior prior_begin(const nmf_solver *s) {
    return (learnt_prior){.noise = as_loss(s, x_variance(s->matrix) / 2),
                          .variance = sqrt(x_variance(s->matrix) / s->options.k),
                          .pace = -1};
}

void pose_prior(const nmf_solver *s, parnmf_factor side) {
    int k = s->options.k;
    double t = typical_weight(s), *prior = s->row_prior;
    for (int c = 0; c < k; c++)
        prior[c] = t;
    prior[k] = t * t * s->prior.noise / s->prior.variance;
    prior[k + 1] = t * t * as_loss(s, s->prior.uncertainty[other_factor(side)]);
    prior[k + 2] = s->loss->uses_gram ? 0 : 1 / mean_value(s->matrix);
}

double prior_value(const nmf_solver *s) {
    double value = 0;
    for (parnmf_factor side = PARNMF_W; s->matrix->missing && side <= PARNMF_H; side++) {
        const double *spread =
            s->sides[side].sums.posterior +
            (reports_extrapolated(s, side) ? EXTRAPOLATED_SPREAD : CURRENT_SPREAD);
        value += s->prior.noise / s->prior.variance * spread[0] +
                 as_loss(s, s->prior.uncertainty[other_factor(side)]) * spread[1];
    }
    return value / 2;
}

/* The variance v at which W H, drawn from the prior, varies as much as the fit explains:
 *
 *     2 mean v + k v^2 = variance of X - noise
 *
 * Variational Bayes is known to give up faint components too soon, and this keeps it from that. */
static double least_variance(const nmf_solver *s, double noise) {
    double mean = mean_value(s->matrix), all = x_variance(s->matrix);
    double explained = all * fmax(1 - noise / as_loss(s, all), 1e-6);
    return explained / (mean + sqrt(mean * mean + s->options.k * explained));
}

/* A step of expectation maximization. One variance serves both factors, or scale would drift from
 * one to the other for ever. */
static learnt_prior estimate_prior(const nmf_solver *s) {
    const dist_matrix *x = s->matrix;
    learnt_prior next = {0};
    double variances[2], spare_cells = x->known_cells;
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++) {
        const double *sums = s->sides[side].sums.posterior;
        variances[side] = (sums[CURRENT_SPREAD] + s->prior.noise * sums[VARIANCE]) /
                          ((double)x->axes[side].length * s->options.k);
        next.uncertainty[side] =
            s->prior.noise * sums[VARIANCE_BY_CELLS] / (x->known_cells * s->options.k);
        spare_cells -= sums[DEGREES_OF_FREEDOM];
    }
    double noise = 2 * s->convergence.loss / fmax(spare_cells, LEAST_SPARE_CELLS * x->known_cells);
    double rounding = precision_epsilon(x->precision) * as_loss(s, x->squares / x->known_cells);
    next.noise = fmax(fmin(noise, as_loss(s, x_variance(x))), rounding);
    next.variance =
        fmax(sqrt(variances[PARNMF_W] * variances[PARNMF_H]), least_variance(s, next.noise));
    return next;
}

/* The estimates jump as weights reach zero or leave it, which could keep a small fit circling. So
 * the steps shrink whenever the noise turns round. */
void learn_prior(nmf_solver *s) {
    learnt_prior *prior = &s->prior, next = estimate_prior(s);
    double before = prior_value(s), change = next.noise - prior->noise;
    double pace = fmin(fabs(prior->pace) * (change * prior->pace < 0 ? 0.7 : 1.02), 1);
    prior->pace = copysign(pace, change);
    prior->noise = (1 - pace) * prior->noise + pace * next.noise;
    prior->variance = (1 - pace) * prior->variance + pace * next.variance;
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++)
        prior->uncertainty[side] =
            (1 - pace) * prior->uncertainty[side] + pace * next.uncertainty[side];
    convergence_shift(&s->convergence, prior_value(s) - before);
}

void archive_prior(learnt_prior *prior, state_archive *archive) {
    archive_number(archive, "prior/noise", &prior->noise);
    archive_number(archive, "prior/variance", &prior->variance);
    archive_number(archive, "prior/pace", &prior->pace);
    archive->numbers(archive, "prior/uncertainty", prior->uncertainty, 2);
}

void finish_prior(const nmf_solver *s, const int *order) {
    int k = s->options.k;
    pose_prior(s, PARNMF_W);
    for (int c = 0; c < k; c++)
        s->row_prior[c] *= s->scales[order[c]] * s->matrix->unit;
    for (int i = k; i < k + 2; i++)
        s->row_prior[i] = times_power(s->row_prior[i], s->matrix->unit, s->loss->degree);
    s->row_prior[k + 2] /= s->matrix->unit;
}
