#include "solver/course.h"

#include <math.h>

fit_course course_begin(void) {
    fit_course course = {.momentum = 0.5, .momentum_ceiling = 1};
    for (int i = 0; i < WINDOW; i++)
        course.merits[i] = HUGE_VAL;
    return course;
}

/* After Ang and Gillis (2019): bolder while it pays, and never again as bold as when it failed. */
static void adapt_momentum(fit_course *course) {
    if (course->overshot != 0) {
        course->momentum_ceiling = course->momentum;
        course->momentum /= 1.5;
    } else {
        course->momentum = fmin(course->momentum_ceiling, course->momentum * 1.05);
        course->momentum_ceiling = fmin(1, course->momentum_ceiling * 1.01);
    }
}

/* The whole window must be level. A mere lack of progress would also be seen while the fit recovers
 * from a bad extrapolation. */
static bool has_settled(const fit_course *course, iteration_outcome outcome, bool exact,
                        double tol) {
    double lowest = HUGE_VAL, highest = 0;
    for (int i = 0; i < WINDOW; i++) {
        lowest = fmin(lowest, course->merits[i]);
        highest = fmax(highest, course->merits[i]);
    }
    if (exact)
        return sqrt(highest / outcome.size) <= fmax(tol / 100, 8 * outcome.epsilon);
    /* On text a fit explains little, so progress is judged against what it has explained; once it
     * explains most, against what is left. */
    double scale = fmin(lowest, fabs(outcome.baseline - lowest));
    return highest - lowest <= fmax(tol * scale, outcome.epsilon * outcome.size);
}

void course_advance(fit_course *course, iteration_outcome outcome, double tol) {
    /* A nearly exact fit has an objective that is all rounding; its steps still tell. */
    double noise = outcome.epsilon * outcome.size;
    bool exact = outcome.objective < 16 * noise;
    double merit = exact ? outcome.moved : outcome.objective, last = course->merits[0];
    course->overshot = exact ? merit > 2 * last : merit > last + noise / 4;
    adapt_momentum(course);

    for (int i = WINDOW - 1; i > 0; i--)
        course->merits[i] = course->merits[i - 1];
    course->merits[0] = merit;
    course->iterations++;
    course->converged = tol > 0 && has_settled(course, outcome, exact, tol);
}
