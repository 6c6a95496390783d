#include "solver/convergence.h"

#include <math.h>
#include <parnmf/parnmf.h>
#include <string.h>

/* A change in the objective shows clearly only above this many times its rounding error. */
enum { NOISE_MARGIN = 16 };

convergence_state convergence_begin(void) {
    convergence_state convergence = {.momentum = 0.5, .momentum_ceiling = 1};
    convergence_forget(&convergence);
    return convergence;
}

void convergence_forget(convergence_state *convergence) {
    for (int i = 0; i < WINDOW; i++)
        convergence->window[i] = HUGE_VAL;
    convergence->converged = convergence->exact = convergence->needs_digits = false;
}

void convergence_shift(convergence_state *convergence, double change) {
    for (int i = 0; !convergence->exact && i < WINDOW; i++)
        convergence->window[i] += change;
    convergence->objective += change;
}

/* After Ang and Gillis (2019). Raise the momentum while the objective falls. When that rises, cap
 * the momentum at the value that failed, and divide it by 1.5. Where the objective cannot be seen,
 * a higher momentum could keep the fit circling unnoticed, so it is not raised. */
static void adapt_momentum(convergence_state *convergence) {
    if (convergence->overshot) {
        convergence->momentum_ceiling = convergence->momentum;
        convergence->momentum /= 1.5;
    } else if (!convergence->exact) {
        convergence->momentum = fmin(convergence->momentum_ceiling, convergence->momentum * 1.05);
        convergence->momentum_ceiling = fmin(1, convergence->momentum_ceiling * 1.01);
    }
}

double objective_scale(double objective, double baseline) {
    return fmin(objective, fabs(baseline - objective));
}

/* The whole window must be level. A mere lack of progress would also be seen while the fit recovers
 * from a bad extrapolation. An exact fit's steps are held against its smallest component, so that
 * one huge value cannot make the rest of X look fitted. Steps that stay the same are a drift
 * among factors that have one product. */
static bool has_settled(const convergence_state *convergence, iteration_outcome outcome,
                        double tol) {
    double lowest = HUGE_VAL, highest = 0;
    for (int i = 0; i < WINDOW; i++) {
        lowest = fmin(lowest, convergence->window[i]);
        highest = fmax(highest, convergence->window[i]);
    }
    double noise = outcome.epsilon * outcome.size;
    if (convergence->exact)
        return highest <=
                   fmax(tol * tol * outcome.smallest_component, 64 * outcome.epsilon * noise) ||
               highest - lowest <= tol * lowest;
    return highest - lowest <= fmax(tol * objective_scale(lowest, outcome.baseline), noise);
}

/* Rounding hides the progress that is being made, and also the progress that `tol` asks about. */
static bool needs_digits(const convergence_state *convergence, iteration_outcome outcome,
                         double tol) {
    double noise = outcome.epsilon * outcome.size;
    double wanted = (tol > 0 ? tol : parnmf_default_options().tol) *
                    objective_scale(outcome.objective, outcome.baseline);
    double change = fabs(convergence->window[1] - convergence->window[0]);
    return convergence->exact || (wanted < noise && change < NOISE_MARGIN * noise);
}

/* Without momentum a step cannot raise the objective, so such a rise is rounding. There is far more
 * of that than usual where a long sum has many equal terms, which all round the same way. */
static bool is_rounding(const convergence_state *convergence, double rise, double noise) {
    return convergence->overshot && convergence->momentum < 0.05 && rise < 1024 * noise &&
           !convergence->exact;
}

void convergence_advance(convergence_state *convergence, iteration_outcome outcome, double tol) {
    double noise = outcome.epsilon * outcome.size, last = convergence->window[0];
    convergence->exact = outcome.objective < NOISE_MARGIN * noise;
    double latest = convergence->exact ? outcome.squared_step : outcome.objective;
    convergence->overshot = convergence->exact ? latest > 2 * last : latest > last + noise / 4;
    bool rounding = is_rounding(convergence, latest - last, noise);
    adapt_momentum(convergence);
    if (rounding) {
        convergence->momentum = convergence_begin().momentum;
        convergence->momentum_ceiling = convergence_begin().momentum_ceiling;
    }

    memmove(convergence->window + 1, convergence->window, (WINDOW - 1) * sizeof latest);
    convergence->window[0] = latest;
    convergence->loss = outcome.loss;
    convergence->objective = outcome.objective;
    convergence->iterations++;
    convergence->converged = tol > 0 && (rounding || has_settled(convergence, outcome, tol));
    convergence->needs_digits = rounding || needs_digits(convergence, outcome, tol);
}
