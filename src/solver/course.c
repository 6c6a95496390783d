#include "solver/course.h"

#include <math.h>
#include <stdlib.h>
static double knob(const char *n, double d) {
    return getenv(n) ? atof(getenv(n)) : d;
}

fit_course course_begin(void) {
    fit_course course = {
        .momentum = knob("B0", 0.5), .momentum_ceiling = knob("BC", 1), .merit = HUGE_VAL};
    for (int i = 0; i < PATIENCE; i++)
        course.best[i] = HUGE_VAL;
    return course;
}

/* After Ang and Gillis (2019): bolder while it pays, and never again as bold as when it failed. */
static void adapt_momentum(fit_course *course) {
    if (course->overshot != 0) {
        course->momentum_ceiling = course->momentum;
        course->momentum /= knob("ETA", 1.5);
    } else {
        course->momentum = fmin(course->momentum_ceiling, course->momentum * knob("GA", 1.05));
        course->momentum_ceiling = fmin(1, course->momentum_ceiling * knob("GC", 1.01));
    }
}

void course_advance(fit_course *course, iteration_outcome outcome, double tol) {
    /* A nearly exact fit has an objective that is all rounding; its steps still tell. */
    double noise = outcome.epsilon * outcome.size;
    bool exact = outcome.objective < 16 * noise;
    double merit = exact ? outcome.moved : outcome.objective;
    course->overshot = exact ? merit > 4 * course->merit : merit > course->merit + noise / 8;
    course->merit = merit;
    adapt_momentum(course);

    int slot = (int)course->iterations++ % PATIENCE;
    double before = course->best[slot];
    double best = course->best[slot] = fmin(merit, course->best[(slot + PATIENCE - 1) % PATIENCE]);
    /* On text a fit explains little, so progress is judged against what it has explained; once
     * it explains most, against what is left. */
    double scale = fmin(best, fabs(outcome.baseline - best));
    double least = exact ? noise * outcome.epsilon : noise / 8;
    course->converged = tol > 0 && before - best <= fmax(tol * scale, least);
}
