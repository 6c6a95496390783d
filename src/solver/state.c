/* All that the next iteration depends on, as the named values of a checkpoint. */
#include "solver/search.h"

#include "base/memory.h"
#include "comm/collective.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

void archive_integer(state_archive *archive, const char *name, int *integer, int least, int most) {
    double number = *integer;
    archive_number(archive, name, &number);
    if (number >= least && number <= most)
        *integer = (int)number;
    else
        record_failure(archive->error, PARNMF_BAD_INPUT, "the saved %s cannot be %g", name, number);
}

void archive_flag(state_archive *archive, const char *name, bool *flag) {
    int integer = *flag;
    archive_integer(archive, name, &integer, 0, 1);
    *flag = integer != 0;
}

typedef struct {
    char text[64];
} path;

static path join(const char *prefix, const char *name) {
    path joined;
    snprintf(joined.text, sizeof joined.text, "%.31s%.31s", prefix, name);
    return joined;
}

static void archive_convergence(convergence_state *c, const char *prefix, state_archive *archive) {
    archive_integer(archive, join(prefix, "iterations").text, &c->iterations, 0, INT_MAX);
    archive_integer(archive, join(prefix, "revivals").text, &c->revivals, 0, INT_MAX);
    archive_flag(archive, join(prefix, "overshot").text, &c->overshot);
    archive_flag(archive, join(prefix, "converged").text, &c->converged);
    archive_flag(archive, join(prefix, "exact").text, &c->exact);
    archive_number(archive, join(prefix, "loss").text, &c->loss);
    archive_number(archive, join(prefix, "objective").text, &c->objective);
    archive_number(archive, join(prefix, "momentum").text, &c->momentum);
    archive_number(archive, join(prefix, "momentum_ceiling").text, &c->momentum_ceiling);
    archive->numbers(archive, join(prefix, "window").text, c->window, WINDOW);
}

/* The sums could be taken again from the factors, but not to the same bits. */
static void archive_side(fit_side *side, const char *prefix, int k, state_archive *archive) {
    static const char *const sum_names[] = {[EXTRAPOLATED_SUM] = "_extrapolated_sums",
                                            [EXTRAPOLATED_SQUARES] = "_extrapolated_squares",
                                            [CURRENT_SUM] = "_sums",
                                            [CURRENT_SQUARES] = "_squares"};
    for (int i = 0; i < LENGTH_OF(sum_names); i++)
        archive->numbers(archive, join(prefix, sum_names[i]).text, side->sums.components[i], k);
    if (side->sums.gram)
        archive->numbers(archive, join(prefix, "_gram").text, side->sums.gram, (int64_t)k * k);
    if (side->extrapolated.rows)
        archive->factor(archive, join(prefix, "_extrapolated").text, &side->extrapolated, k);
}

static void archive_model(nmf_solver *s, const char *prefix, state_archive *archive) {
    archive_convergence(&s->convergence, prefix, archive);
    archive_side(&s->sides[PARNMF_W], join(prefix, "W").text, s->options.k, archive);
    archive_side(&s->sides[PARNMF_H], join(prefix, "H").text, s->options.k, archive);
}

static void archive_trial(nmf_solver *s, state_archive *archive) {
    int k = s->trial ? s->trial->options.k : 0;
    archive_integer(archive, "trial/k", &k, 0, 2 * PARNMF_MAX_K);
    if (archive->loading && k > 0 && !failed(archive->error))
        s->trial = trial_create(s, k, archive->error);
    if (!s->trial)
        return;
    archive->factor(archive, "trial/W", solver_factor(s->trial, PARNMF_W), k);
    archive->factor(archive, "trial/H", solver_factor(s->trial, PARNMF_H), k);
    archive_model(s->trial, "trial/", archive);
}

static void archive_guide(nmf_solver *s, state_archive *archive) {
    bool guided = s->guide.offsets != NULL;
    archive_flag(archive, "guided", &guided);
    if (!guided)
        guide_end(s);
    else if (!s->guide.offsets && !failed(archive->error)) /* ended by an attempt that failed */
        guide_create(s, archive->error);
}

bool solver_archive(nmf_solver *s, state_archive *archive) {
    if (archive->loading) {
        solver_destroy(&s->trial); /* of an attempt that failed */
        s->sides[PARNMF_W].current.unit = 1;
    }
    bool in_double_copy = s->matrix != s->given_matrix;
    archive_flag(archive, "went_on_in_double", &in_double_copy);
    if (failed(archive->error) || !use_double_copy(s, in_double_copy, archive->error))
        return false;
    archive_model(s, "", archive);
    if (s->matrix->missing)
        archive_prior(&s->prior, archive);
    if (known_count(s) > fixed_count(s))
        archive_guide(s, archive);
    archive_integer(archive, "refine", &s->options.refine, PARNMF_REFINE_AUTO, INT_MAX);
    if (has_search(s)) {
        s->loss->search->archive(s, archive);
        archive_trial(s, archive);
    }
    return !failed(archive->error);
}

static double factor_bytes(const nmf_solver *s) {
    double rows = (double)(s->matrix->axes[PARNMF_W].nonempty + s->matrix->axes[PARNMF_H].nonempty);
    int copies = s->sides[PARNMF_W].extrapolated.rows ? 2 : 1;
    return copies * rows * s->options.k * (double)real_size(s->matrix->precision);
}

double solver_state_bytes(const nmf_solver *s) {
    return factor_bytes(s) + (s->trial ? factor_bytes(s->trial) : 0);
}

bool solver_resume(nmf_solver *s, const parnmf_progress *history, int count, parnmf_error *error) {
    if (count < 1)
        record_failure(error, PARNMF_BAD_INPUT, "the saved history is empty");
    else if (reserve(&s->history, &s->history_capacity, count, sizeof *history, error))
        memcpy(s->history, history, (size_t)count * sizeof *history);
    if (!agree(s->matrix->comm, error))
        return false;
    s->summary.iterations = count;
    s->began -= history[count - 1].seconds;
    for (nmf_solver *model = s; model; model = model->trial)
        refresh_model(model);
    return true;
}
