#include "solver/convergence.h"

#include <math.h>

convergence_state convergence_begin(void) {
    convergence_state convergence = {.momentum = 0.5, .momentum_ceiling = 1};
    for (int i = 0; i < WINDOW; i++)
        convergence.window[i] = HUGE_VAL;
    return convergence;
}

/* After Ang and Gillis (2019). Raise the momentum while the objective falls. When that rises, cap
 * the momentum at the value that failed, and divide it by 1.5. */
static void adapt_momentum(convergence_state *convergence) {
    if (convergence->overshot) {
        convergence->momentum_ceiling = convergence->momentum;
        convergence->momentum /= 1.5;
    } else {
        convergence->momentum = fmin(convergence->momentum_ceiling, convergence->momentum * 1.05);
        convergence->momentum_ceiling = fmin(1, convergence->momentum_ceiling * 1.01);
    }
}

/* The whole window must be level. A mere lack of progress would also be seen while the fit recovers
 * from a bad extrapolation. */
static bool has_settled(const convergence_state *convergence, iteration_outcome outcome, bool exact,
                        double tol) {
    double lowest = HUGE_VAL, highest = 0;
    for (int i = 0; i < WINDOW; i++) {
        lowest = fmin(lowest, convergence->window[i]);
        highest = fmax(highest, convergence->window[i]);
    }
    if (exact)
        return sqrt(highest / outcome.size) <= fmax(tol / 100, 8 * outcome.epsilon);
    /* On text a fit explains little, so progress is judged against what it has explained; once it
     * explains most, against what is left. */
    double scale = fmin(lowest, fabs(outcome.baseline - lowest));
    return highest - lowest <= fmax(tol * scale, outcome.epsilon * outcome.size);
}

void convergence_advance(convergence_state *convergence, iteration_outcome outcome, double tol) {
    /* A nearly exact fit has an objective that is all rounding; its steps still tell. */
    double noise = outcome.epsilon * outcome.size;
    bool exact = outcome.objective < 16 * noise;
    double latest = exact ? outcome.squared_step : outcome.objective, last = convergence->window[0];
    convergence->overshot = exact ? latest > 2 * last : latest > last + noise / 4;
    adapt_momentum(convergence);

    for (int i = WINDOW - 1; i > 0; i--)
        convergence->window[i] = convergence->window[i - 1];
    convergence->window[0] = latest;
    convergence->loss = outcome.loss;
    convergence->objective = outcome.objective;
    convergence->iterations++;
    convergence->converged = tol > 0 && has_settled(convergence, outcome, exact, tol);
}
