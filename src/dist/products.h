/* The distributed operations of an iteration. All are collective, and none can fail. A factor that
 * is multiplied by X must have fresh ghosts (copies of other ranks' rows: see axis.h), as those
 * that these functions write do. The KL product is defined in kernels/simd/ratio.h. */
#pragma once

#include "dist/workspace.h"

void factor_refresh_ghosts(const dist_factor *factor);

/* out = X fixed, or X' fixed. With `moving`, it is the KL product, and the result is the sum of
 * x log(x / model). The ghosts of `out` are left stale. */
double dist_multiply(const dist_factor *fixed, const dist_factor *moving, const dist_factor *out);

/* Adds each ghost to the row that it is a ghost of. */
void factor_sum_ghosts(const dist_factor *factor);

/* Sums over all rows of a factor, as in update_sums, but k wide and with the whole Gram matrix. */
typedef struct {
    double *fit, *posterior;
    double *components[COMPONENT_SUMS];
    double *gram; /* NULL where the loss has no use for it */
} factor_sums;

int64_t factor_sums_size(int k, bool with_gram);
factor_sums factor_sums_at(double *memory, int k, bool with_gram);

/* Sums over the ranks what the update kernel has added up, which is `stride` wide. */
void reduce_padded_sums(const factor_workspace *workspace, double *totals, const factor_sums *sums);

/* Local. The coefficients as the kernels read them, until the next call. Each may be NULL. */
row_problem load_row_problem(const factor_workspace *workspace, const double *gram,
                             const double *linear, const double *quadratic);

typedef struct {
    update_rule rule;
    int frozen; /* as in update_job */
    int sweeps;
    double momentum;
    double least_share;
    const kl_tempering *tempering; /* or NULL */
    const dist_factor *fixed;
    const dist_factor *stored_products; /* from dist_multiply, or NULL to compute them on the way */
    const double *gram;                 /* of `fixed`, for the Frobenius rules */
    const double *linear, *quadratic;   /* as in row_problem; NULL for RULE_KEEP */
    parnmf_loss loss;                   /* for RULE_NEWTON */
    const double *prior;                /* for that too: as in parnmf_parts */
    const dist_factor *current, *extrapolated;
} half_step;

/* The one half-step that serves both factors, both losses and every solver. */
void dist_update(const half_step *step, const factor_sums *sums);

/* The k x k Gram matrix, in double precision throughout if `exact`. */
void factor_gram(const dist_factor *factor, bool exact, double *gram);

/* Multiplies the owned rows by a k x k matrix. Does not communicate. */
void factor_rotate(const dist_factor *factor, const double *matrix);

entry_sums dist_measure(const dist_factor *w, const dist_factor *h, bool with_loss);

/* What the busiest rank sends in an iteration, and its cost over the mean. */
void dist_load(const factor_workspace *workspace, int64_t *bytes_sent, double *imbalance);
