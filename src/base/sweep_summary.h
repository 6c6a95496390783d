/* What a sweep found: for each k, how far its restarts agree and how well it predicts. A figure
 * that could not be measured is NaN. Plain data, the same on every rank but for `h`. */
#pragma once

#include "base/error.h"
#include "base/row_penalty.h"

/* A run has found a component if its match has this cosine, and is nearer to no other component. */
#define FOUND_COSINE 0.9

/* A component recurs if this share of the runs found it. */
#define RECURRING_SHARE 0.8

/* A component of the best run, against its matches in the other runs. */
typedef struct {
    double share;         /* of the total weight in W */
    double mean_cosine;   /* over the other runs */
    double min_cosine;    /* over the other runs */
    double silhouette;    /* -1 to 1: are the matches nearer each other than other components? */
    double found;         /* the share of runs that found it, the best run included */
    double weight_spread; /* 0 to 1: the share of its samples' weight that moves between runs */
} component_stability;

typedef enum {
    VERDICT_UNIQUE,         /* stable, and each component has a term and a document of its own */
    VERDICT_STABLE,         /* stable, but not shown to be unique */
    VERDICT_NOT_IDENTIFIED, /* runs with the same loss give different factors */
    VERDICT_UNSTABLE,       /* runs end at different losses, with different components */
    VERDICT_UNCHECKED       /* there is one run */
} stability_verdict;

/* Words for people, indexed by stability_verdict. */
extern const char *const verdict_names[];

typedef struct {
    int k;
    int best_restart; /* the run with the lowest training loss */
    stability_verdict verdict;

    /* Over the components of all pairs of runs, matched pair by pair. */
    double stability; /* the mean cosine */
    double median_cosine, share_above_0_9, share_below_0_5;

    double silhouette, min_silhouette; /* over `components` */
    double weight_spread;              /* of all components together */

    /* As a share of the loss of a one-component model: under 1 is better than no structure. */
    double heldout_loss;
    double heldout_error; /* the standard error of its difference from the lowest loss */

    double best_error, median_error, worst_error; /* relative training errors of the runs */
    int unconverged;                              /* runs that reached max_iter */
    int single_columns; /* consensus components that are all but one column; files do not keep it */

    component_stability *components; /* k of them, heaviest first */
    double *cosines;                 /* k x restarts: each component with its match in each run */

    /* The consensus components, in the same order. */
    double *h;       /* this rank's even share of the columns, as runs of k numbers */
    double *penalty; /* as in row_penalty.h */
} k_summary;

typedef enum { BASIS_PREDICTION, BASIS_RECURRENCE } suggestion_basis;
extern const char *const basis_names[];

typedef struct {
    int restarts, trials; /* at each k */
    int count;
    k_summary *ks;          /* ascending in k */
    int suggested_k;        /* 0: no k stands out */
    int suggested_range[2]; /* the least and the greatest k that the evidence supports, or zeros */
    suggestion_basis basis;
    char reason[512];
} sweep_summary;

int recurring_components(const k_summary *at);

/* NULL if the sweep did not try this k. */
k_summary *sweep_summary_at(const sweep_summary *summary, int k);

/* Accepts {0}. */
void sweep_summary_free(sweep_summary *summary);
