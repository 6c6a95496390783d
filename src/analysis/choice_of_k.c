#include "analysis/choice_of_k.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LEAST_HELDOUT_ROWS = 5 };

/* There is structure if the best k saves this share of the one-component loss, and that is this
 * many standard errors.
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

enum { MOST_NAMED = 20 };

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

/* The sweep's own k that tie with the best; with `stable`, only those whose restarts agree. */
typedef struct {
    const k_summary *least, *greatest;
} k_span;

static k_span contenders(const curve *c, const sweep_summary *summary, bool stable) {
    k_span span = {0};
    for (int i = 0; i < c->count; i++) {
        const k_summary *at = sweep_summary_at(summary, c->points[i].k);
        if (at && ties_with_best(c, &c->points[i]) &&
            !(stable && at->silhouette < LEAST_SILHOUETTE))
            span = (k_span){span.least ? span.least : at, at};
    }
    return span;
}

__attribute__((format(printf, 2, 3))) static void explain(sweep_summary *summary,
                                                          const char *format, ...) {
    size_t used = strlen(summary->reason);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(summary->reason + used, sizeof summary->reason - used, format, arguments);
    va_end(arguments);
}

/* Names the components that do not recur, by their numbers in the consensus. */
static void explain_recurrence(const k_summary *at, const char *joint, sweep_summary *summary) {
    int doubtful = at->k - recurring_components(at), named = 0;
    if (at->verdict == VERDICT_UNCHECKED)
        return;
    explain(summary, "%s%d of the %d components recur", joint, at->k - doubtful, at->k);
    for (int c = 0; c < at->k && named < MOST_NAMED; c++)
        if (at->components[c].found < RECURRING_SHARE)
            explain(summary, "%s %d",
                    named++        ? ","
                    : doubtful > 1 ? ", so distrust numbers"
                                   : ", so distrust number",
                    c + 1);
    if (named < doubtful)
        explain(summary, " and %d more, which the report marks", doubtful - named);
    int shakiest = 0;
    for (int c = 1; c < at->k; c++)
        if (at->components[c].weight_spread > at->components[shakiest].weight_spread)
            shakiest = c;
    if (doubtful == 0 && at->verdict == VERDICT_UNSTABLE)
        explain(summary, ", but their weights vary, so distrust number %d most", shakiest + 1);
    if (at->single_columns > 0)
        explain(summary, ". %d of the %d %s little more than a single column", at->single_columns,
                at->k, at->single_columns > 1 ? "are each" : "is");
}

/* `chosen` may be NULL. */
static void suggest(const k_summary *chosen, k_span span, suggestion_basis basis,
                    sweep_summary *summary) {
    summary->suggested_k = chosen ? chosen->k : 0;
    summary->suggested_range[0] = span.least->k;
    summary->suggested_range[1] = span.greatest->k;
    summary->basis = basis;
}

static void suggest_by_prediction(const curve *c, k_span span, sweep_summary *summary) {
    const k_summary *chosen = span.least;
    suggest(chosen, span, BASIS_PREDICTION, summary);
    if (chosen == span.greatest && chosen->k == c->best->k)
        explain(summary, "k=%d has the lowest held-out loss", chosen->k);
    else if (chosen == span.greatest)
        explain(summary, "k=%d predicts held-out data as well as the best, k=%d", chosen->k,
                c->best->k);
    else
        explain(summary,
                "k=%d is the least of k=%d to %d, which predict held-out data equally well",
                chosen->k, chosen->k, span.greatest->k);
    explain(summary, " (%.1f%% under the loss of one component)", 100 * (1 - chosen->heldout_loss));
    explain_recurrence(chosen, "; ", summary);
}

/* The share of all the restarts' components that match one of the best restart's. */
static double recurrence(const k_summary *at) {
    double sum = 0;
    for (int c = 0; c < at->k; c++)
        sum += at->components[c].found;
    return at->verdict == VERDICT_UNCHECKED ? 0 : sum / at->k;
}

/* Where prediction does not settle k, the greatest k at which the restarts agree does. If that is
 * the last one tried, it is only the end of the range, and a longer sweep would move it. */
static void suggest_by_recurrence(sweep_summary *summary) {
    const k_summary *last = summary->ks + summary->count - 1;
    k_span span = {0};
    for (const k_summary *at = summary->ks; at <= last; at++)
        if (recurrence(at) >= RECURRING_SHARE)
            span = (k_span){span.least && span.greatest + 1 == at ? span.least : at, at};
    if (!span.greatest)
        return;
    suggest(span.greatest < last ? span.greatest : NULL, span, BASIS_RECURRENCE, summary);
    explain(summary, ". Going instead by which components recur, ");
    if (span.greatest < last)
        explain(summary, "k=%d is the greatest at which the restarts agree", span.greatest->k);
    else if (span.least < last)
        explain(summary,
                "any k from %d to %d is sound, so choose by the detail that you need. At k=%d",
                span.least->k, last->k, last->k);
    else
        explain(summary, "k=%d is sound", last->k);
    explain_recurrence(span.greatest, span.greatest == last && span.least < last ? ", " : "; ",
                       summary);
}

static void decide(const curve *c, sweep_summary *summary) {
    k_span stable = contenders(c, summary, true), any = contenders(c, summary, false);
    const k_summary *last = summary->ks + summary->count - 1;
    /* A tie between the last k and the probe beyond it is how a slowly falling curve looks. */
    bool still_falls = c->best->k > last->k && (!any.least || any.least == last);
    if (!shows_structure(c)) {
        explain(summary,
                "no k tried predicts held-out data clearly better than one component does");
    } else if (still_falls) {
        explain(
            summary,
            "the held-out loss is still falling at k=%d, so for the best prediction try larger k",
            c->best->k);
        suggest_by_recurrence(summary);
    } else if (stable.least) {
        suggest_by_prediction(c, stable, summary);
    } else if (any.least) {
        explain(summary,
                "k=%d predicts held-out data as well as any, but its restarts disagree (silhouette "
                "%.2f)",
                any.least->k, any.least->silhouette);
        suggest_by_recurrence(summary);
    } else {
        explain(summary,
                "a probe at k=%d predicts held-out data better than any k tried; try smaller k",
                c->best->k);
    }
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
        explain(summary, "there were no trials with data held out");
    else if (heldout_rows < LEAST_HELDOUT_ROWS || count == 0)
        explain(summary, "the matrix has too little data to hold any out and compare");
    else if (!measured)
        explain(summary, "one component leaves nothing to predict in the held-out data");
    else
        decide(&c, summary);
}
