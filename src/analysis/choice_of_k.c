#include "analysis/choice_of_k.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { LEAST_HELDOUT_ROWS = 5 };

/* There is structure if the best k saves this share of the one-component loss, by this many errors.
 */
#define LEAST_GAIN 0.002
#define GAIN_ERRORS 3.0

/* A k ties with the best within this many standard errors; or within this share of the best's gain
 * or of its loss, whichever is less; or within the share of the gain that convergence blurs. */
#define TIE_ERRORS 1.0
#define TIE_SHARE 0.005
#define TIE_RESOLUTION 0.001

/* The usual line between clusters with reasonable structure and weak ones. */
#define LEAST_SILHOUETTE 0.5

typedef struct {
    int count;
    const heldout_point *points, *best;
    int batches;     /* those that have rows */
    double baseline; /* the unit of all losses here */
} curve;

void add_heldout_point(heldout_point *points, int *count, const heldout_point *point) {
    if (*count == 0 || points[*count - 1].k != point->k)
        points[(*count)++] = *point;
    else if (heldout_total(&point->trial.loss) <= heldout_total(&points[*count - 1].trial.loss))
        points[*count - 1] = *point;
}

int probe_below(int least_k) {
    return least_k - (least_k + 4) / 5;
}

int probe_above(int greatest_k) {
    return greatest_k + (greatest_k + 3) / 4;
}

static double loss_of(const curve *c, const heldout_point *point) {
    return fmax(0, heldout_total(&point->trial.loss) / c->baseline);
}

/* Of the difference from the best loss. Both are taken on the same rows, so it is far smaller than
 * the standard error of either. */
static double standard_error(const curve *c, const heldout_loss *other) {
    const heldout_loss *best = &c->best->trial.loss;
    double mean = (heldout_total(other) - heldout_total(best)) / c->baseline / c->batches;
    double squares = 0;
    for (int b = 0; b < c->batches; b++)
        squares += pow((other->batch[b] - best->batch[b]) / c->baseline - mean, 2);
    return c->batches > 1 ? sqrt(squares * c->batches / (c->batches - 1)) : (double)NAN;
}

static bool ties_with_best(const curve *c, const heldout_point *point) {
    double least = loss_of(c, c->best);
    double margin = fmax(TIE_SHARE * fmin(least, 1 - least), TIE_RESOLUTION * (1 - least));
    return loss_of(c, point) - least <=
           fmax(margin, TIE_ERRORS * standard_error(c, &point->trial.loss));
}

static bool shows_structure(const curve *c) {
    double gain = 1 - loss_of(c, c->best);
    return gain >= LEAST_GAIN && gain >= GAIN_ERRORS * standard_error(c, &c->best->trial.baseline);
}

/* The least of the sweep's own k that tie with the best; with `stable`, whose restarts agree. */
static const k_summary *least_contender(const curve *c, const sweep_summary *summary, bool stable) {
    for (int i = 0; i < c->count; i++) {
        const k_summary *at = sweep_summary_at(summary, c->points[i].k);
        if (at && ties_with_best(c, &c->points[i]) &&
            !(stable && at->silhouette < LEAST_SILHOUETTE))
            return at;
    }
    return NULL;
}

__attribute__((format(printf, 3, 4))) static void conclude(sweep_summary *summary, int k,
                                                           const char *format, ...) {
    summary->suggested_k = k;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(summary->reason, sizeof summary->reason, format, arguments);
    va_end(arguments);
}

static void suggest(const curve *c, const k_summary *chosen, sweep_summary *summary) {
    char standing[96] = "has the lowest held-out loss", agreement[96] = "";
    if (chosen->k != c->best->k)
        snprintf(standing, sizeof standing, "predicts held-out data as well as the best, k=%d",
                 c->best->k);
    if (!isnan(chosen->silhouette))
        snprintf(agreement, sizeof agreement, ", and %d of its %d parts recur (silhouette %.2f)",
                 recurring_components(chosen), chosen->k, chosen->silhouette);
    conclude(summary, chosen->k, "k=%d %s (%.1f%% under the loss of one part)%s", chosen->k,
             standing, 100 * (1 - chosen->heldout_loss), agreement);
}

static void decide(const curve *c, sweep_summary *summary) {
    const k_summary *chosen = least_contender(c, summary, true);
    const k_summary *unstable = least_contender(c, summary, false);
    bool beyond = c->best->k > summary->ks[summary->count - 1].k;
    if (!shows_structure(c))
        conclude(summary, 0, "no k tried predicts held-out data clearly better than one part does");
    else if (chosen)
        suggest(c, chosen, summary);
    else if (unstable)
        conclude(summary, 0,
                 "k=%d predicts held-out data as well as any, but its restarts disagree "
                 "(silhouette %.2f)",
                 unstable->k, unstable->silhouette);
    else
        conclude(summary, 0, "a probe at k=%d predicts held-out data better than any k tried; %s",
                 c->best->k, beyond ? "try larger k" : "try smaller k");
}

void choose_k(int count, const heldout_point *points, int64_t heldout_rows,
              sweep_summary *summary) {
    curve c = {count, points, points, (int)min64(heldout_rows, HELDOUT_BATCHES),
               count > 0 ? heldout_total(&points[0].trial.baseline) : 0};
    bool measured = c.baseline > 0;
    for (int i = 0; measured && i < count; i++)
        if (loss_of(&c, &points[i]) < loss_of(&c, c.best))
            c.best = &points[i];
    for (k_summary *at = summary->ks; at < summary->ks + summary->count; at++) {
        at->heldout_loss = at->heldout_error = NAN;
        for (int i = 0; measured && i < count; i++)
            if (points[i].k == at->k) {
                at->heldout_loss = loss_of(&c, &points[i]);
                at->heldout_error = standard_error(&c, &points[i].trial.loss);
            }
    }
    if (summary->trials == 0)
        conclude(summary, 0, "there were no trials with data held out");
    else if (heldout_rows < LEAST_HELDOUT_ROWS || count == 0)
        conclude(summary, 0, "the matrix has too little data to hold any out and compare");
    else if (!measured)
        conclude(summary, 0, "one part leaves nothing to predict in the held-out data");
    else
        decide(&c, summary);
}
