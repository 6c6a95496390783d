/* What a fit says of itself: in its files' attributes, as JSON, and in words. */
#include "cli/fitting/fit_run.h"

#include "base/clock.h"
#include "cli/results/stored_result.h"
#include "cli/sources.h"
#include "cli/user_text.h"

/* Those known while it runs. json_real gives NULL for a NaN, which "o*" leaves out. */
static json_t *common_attributes(const fit_run *run, int iterations, parnmf_stop_reason reason,
                                 double loss, double relative_error) {
    const parnmf_summary *summary = solver_summary(run->solver);
    json_t *all = json_pack(
        "{si ss so* so* ss ss si so si ss sI so* sf sf sO}", "iterations", iterations,
        "stop_reason", stop_reason_names[reason], "loss", json_real(loss), "relative_error",
        json_real(relative_error), "solver", solver_names[summary->solver], "init",
        run->settings->start.path ? "given" : init_names[summary->init], "ranks", run->s->ranks,
        "grid", json_sprintf("%dx%d", summary->grid_rows, summary->grid_cols), "threads",
        summary->threads, "kernels", summary->kernels, "bytes_sent_per_iteration",
        (json_int_t)summary->bytes_sent_per_iteration, "imbalance", json_real(summary->imbalance),
        "checkpoint_every", run->settings->checkpoint_every, "time_limit",
        run->settings->time_limit, "job", run->job);
    json_object_update_missing(all, run->job);
    json_object_del(all, "svd_bound"); /* in a model, that names the bound itself */
    if (run->settings->start.path)
        json_object_set_new(all, "init_from", json_text(run->settings->start.path));
    else
        json_object_del(all, "init_from_fingerprint");
    return all;
}

json_t *checkpoint_attributes(const fit_run *run, const parnmf_progress *step) {
    return common_attributes(run, step->iteration, PARNMF_INTERRUPTED, step->loss,
                             step->relative_error);
}

json_t *model_attributes(const fit_run *run) {
    const parnmf_summary *summary = solver_summary(run->solver);
    json_t *all = common_attributes(run, summary->iterations, summary->stop_reason, summary->loss,
                                    summary->relative_error);
    json_object_set_new(all, "inputs", operands_json(run->s, 0));
    json_object_set_new(all, "dead_parts", json_integer(summary->dead_parts));
    if (run->options.svd_bound) {
        json_object_set_new(all, "svd_bound", json_real(summary->svd_bound));
        json_object_set_new(all, "svd_bound_converged", json_boolean(summary->svd_bound_converged));
    }
    return all;
}

typedef struct {
    const char *name;
    double seconds;
} phase;

enum { PHASES = 10 };

static void list_phases(const fit_run *run, phase phases[PHASES]) {
    const parnmf_summary *solver = run->solver ? solver_summary(run->solver) : &(parnmf_summary){0};
    const phase list[PHASES] = {
        {"read", run->seconds.read},          {"layout", solver->layout_seconds},
        {"start", solver->start_seconds},     {"restore", run->seconds.restore},
        {"iterate", solver->iterate_seconds}, {"checkpoints", run->seconds.checkpoints},
        {"finish", solver->finish_seconds},   {"bound", solver->bound_seconds},
        {"write", run->seconds.write},        {"total", clock_seconds() - run->deadline.begun}};
    for (int p = 0; p < PHASES; p++)
        phases[p] = list[p];
}

bool print_fit_json(fit_run *run, const char *path) {
    phase phases[PHASES];
    list_phases(run, phases);
    json_t *seconds = json_object();
    for (int p = 0; p < PHASES; p++)
        json_object_set_new(seconds, phases[p].name, json_real(phases[p].seconds));
    return print_stored_result(
        run->s, path, json_pack("{so si}", "seconds", seconds, "resumed_at", run->resumed_at));
}

static const char *plural(int count) {
    return count == 1 ? "" : "s";
}

static void print_stop(const fit_run *run, const parnmf_summary *summary) {
    if (summary->stop_reason == PARNMF_CONVERGED)
        print_result(run->s, "Stopped         converged after %d iteration%s (--tol %g)\n",
                     summary->iterations, plural(summary->iterations), run->options.tol);
    else
        print_result(run->s, "Stopped         at --max-iter %d%s\n", run->options.max_iter,
                     run->options.tol > 0 ? ", before it converged" : "");
}

static void print_quality(const fit_run *run, const parnmf_summary *summary) {
    const session *s = run->s;
    double error = summary->relative_error;
    if (run->options.loss == PARNMF_KL)
        print_result(s, "KL divergence   %.9g\nRelative error  %.6g\n", summary->loss, error);
    else
        print_result(s, "Relative error  %.6g (W H explains %.4g%% of the sum of squares)\n", error,
                     100 * (1 - error * error));
    if (run->options.svd_bound && summary->svd_bound_converged)
        print_result(s, "SVD bound       %.6g (no matrix of rank %d has a smaller error)\n",
                     summary->svd_bound, run->options.k);
    else if (run->options.svd_bound)
        print_result(s, "SVD estimate    %.6g (not converged, so the true bound may be lower)\n",
                     summary->svd_bound);
    if (summary->dead_parts > 0)
        print_result(s, "Dead parts      %d of %d, last in the model, with no weight in W\n",
                     summary->dead_parts, run->options.k);
}

static void print_phases(const fit_run *run) {
    phase phases[PHASES];
    list_phases(run, phases);
    print_result(run->s, "Seconds         ");
    for (int p = 0; p < PHASES; p++)
        if (phases[p].seconds > 0)
            print_result(run->s, "%s %.2f%s", phases[p].name, phases[p].seconds,
                         p + 1 < PHASES ? ", " : "\n");
}

void print_fit_summary(const fit_run *run) {
    const session *s = run->s;
    const parnmf_summary *summary = solver_summary(run->solver);
    print_result(s, "Model           %s: %lld x %lld, k = %d\n", run->out.path,
                 (long long)run->data.block.rows, (long long)run->data.block.cols, run->options.k);
    print_stop(run, summary);
    print_quality(run, summary);
    print_result(s, "Ran on          %d rank%s (grid %dx%d) of %d thread%s, %s kernels\n", s->ranks,
                 plural(s->ranks), summary->grid_rows, summary->grid_cols, summary->threads,
                 plural(summary->threads), summary->kernels);
    print_phases(run);
}
