/* The arithmetic of the iteration, on one thread and a range of rows. A table exists for each
 * precision and instruction set. Arrays passed as void hold numbers of the table's precision; a
 * dense row is `stride` of them, aligned, and zero beyond the first k. */
#pragma once

#include "base/integers.h"
#include "base/packed.h"

/* X times the fixed factor. Under the KL loss each entry of X is first divided by the model's value
 * there, which takes the moving factor too. */
typedef struct {
    int k, stride;
    const packed_rows *x; /* a row for each row of the moving factor */
    const void *fixed;
    const void *moving;     /* KL only */
    bool with_loss;         /* KL only: also sum x log(x / model) */
    int64_t sorted_below;   /* if the indices of each row of x ascend, a bound on them; or else 0 */
    parnmf_missing missing; /* what x's zeros mean, as in sparse/csr.h */
} product_job;

/* A sum over the known cells takes each entry of x this many times. Unless `missing` is ABSENT, it
 * begins with the sum over all cells. */
static inline int cell_sign(parnmf_missing missing, double value) {
    return missing == PARNMF_MISSING_ABSENT ? 1 : -(missing && value == 0);
}

typedef enum {
    RULE_KEEP,         /* no step: `extrapolated` is reset to `current` */
    RULE_HALS,         /* Frobenius, coordinate row_progress */
    RULE_MU_FROBENIUS, /* Lee and Seung */
    RULE_MU_KL,        /* Lee and Seung */
    RULE_AMU_KL,       /* the same, kept off zero so that a weight can grow back */
    RULE_NEWTON        /* with unknown cells; under KL if the product has `moving` */
} update_rule;

/* What a row h of the moving factor minimizes, given its row x of X and the fixed factor F:
 *
 *     Frobenius:  h'(gram)h / 2 - h'(F'x) + linear'h + quadratic'h^2 / 2,   with gram = F'F
 *     KL:         -x'log(Fh)              + linear'h + quadratic'h^2 / 2
 *
 * Under KL, `linear` includes the column sums of F. Where the cells that x does not list are
 * unknown, it does not, and `gram` is NULL. Under RULE_NEWTON a row whose n known cells have the
 * mean x also pays, over the components where typical > 0,
 *
 *     (pull + n pull_per_cell) |h / typical - 1|^2 / (2 size),   with size = max(1, x
 * size_per_value)
 */
typedef struct {
    const void *gram; /* stride x stride */
    const void *linear, *quadratic, *typical;
    double pull, pull_per_cell, size_per_value;
    int64_t unlisted_cells; /* the length of a row of X, or 0 if those cells are unknown */
} row_problem;

/* The numbers that a rank sends for a row under RULE_NEWTON, in place of a product. */
static inline int64_t system_size(int k) {
    return (int64_t)k * (k + 1) / 2 + k + 2;
}

/* The least share of a row's weight that RULE_AMU_KL leaves each component, as a rule. */
#define LEAST_SHARE 1e-7

/* How a tempered step of RULE_AMU_KL evens out a row's expected counts, in this order:
 *
 *     count[c] *= (product[c] / (linear[c] + quadratic[c] h[c]))^overrelaxation,  nearly
 *     count[c] = (max(count[c], least_share * total) + added_count)^(1 - temperature)
 *
 * They are then scaled back to their total. */
typedef struct {
    double overrelaxation, least_share, added_count, temperature;
} kl_tempering;

/* A half-step: the moving factor is updated while the other stays fixed. */
typedef struct {
    product_job product;
    const void *stored_products; /* if set, used in place of computing this rank's product */
    const packed_rows *inbox;    /* for each row, other ranks' products in `received`; or NULL */
    const void *received;
    update_rule rule;
    row_problem problem;
    int frozen;                    /* so many components, from the first on, stay as they are */
    int sweeps;                    /* of RULE_HALS */
    double momentum;               /* extrapolated = new + momentum (new - old `current`) */
    double least_share;            /* of RULE_AMU_KL */
    const kl_tempering *tempering; /* or NULL */
    void *current;
    void *extrapolated; /* where the step starts; may be `current` itself, without momentum */
    bool with_gram;
} update_job;

/* Sums over the updated rows, for each component. */
typedef enum {
    EXTRAPOLATED_SUM,
    EXTRAPOLATED_SQUARES,
    CURRENT_SUM,
    CURRENT_SQUARES,
    MOVED_SQUARES, /* of the change in `current` */
    COMPONENT_SUMS
} component_sum;

/* Sums over the rows of RULE_NEWTON, from which the prior is learnt. After the first come pairs: a
 * sum in which a row counts 1 / size times, and one in which it counts n / size times. */
typedef enum {
    DEGREES_OF_FREEDOM,
    VARIANCE, /* of the weights' posterior, for noise of variance 1 */
    VARIANCE_BY_CELLS,
    CURRENT_SPREAD, /* |h - typical|^2 */
    CURRENT_SPREAD_BY_CELLS,
    EXTRAPOLATED_SPREAD,
    EXTRAPOLATED_SPREAD_BY_CELLS,
    POSTERIOR_SUMS
} posterior_sum;

typedef struct {
    double fit;         /* Frobenius: the loss at `current`, less |X|^2 / 2 */
    double *components; /* COMPONENT_SUMS x stride */
    double *gram;       /* of `extrapolated`: stride x stride, valid on and below the diagonal */
    double *posterior;  /* POSTERIOR_SUMS, under RULE_NEWTON */
} update_sums;

/* Rows solved on their own, to a tolerance, under a fixed factor. */
typedef struct {
    product_job product;
    parnmf_loss loss;
    row_problem problem;
    const double *row_units; /* a row of X is its packed values times this */
    double penalty_unit;     /* multiplies the linear coefficient, or under KL the quadratic */
    double tol;              /* of a step, as a share of the row; under KL, of the gradient */
    int max_iter;
    void *solutions; /* a dense row for each row of X, in that row's units */
    void *products;  /* the same of X times the fixed factor, if HALS takes that; or NULL */
} solve_job;

/* Sums over the entries of X, in double precision throughout. */
typedef struct {
    double cross;    /* of x * model */
    double log_term; /* of x log(x / model), if the job is with_loss; x where the model is 0 */
    double y_sum, y_squares; /* of the model, each entry taken cell_sign times */
} entry_sums;

typedef struct {
    const char *name;
    parnmf_precision precision;
    int stride_multiple;
    size_t (*scratch_bytes)(int stride);

    /* Row i of the product goes to row i of `out`, which may be `moving`. Returns the loss sum. */
    double (*multiply)(const product_job *job, range rows, void *out, void *scratch);
    /* Adds the product to `out`. */
    void (*multiply_add)(const product_job *job, range rows, void *out);
    /* Adds any product to `out`, and does not touch the rows that have no entries. Returns the loss
     * sum. */
    double (*accumulate)(const product_job *job, range rows, void *out, void *scratch);
    /* In its place under RULE_NEWTON. The first of `rows` goes to the start of `out`. */
    void (*pack_systems)(const product_job *job, range rows, void *out, void *scratch);
    /* Product, step and extrapolation in one pass. Adds to `sums`. */
    void (*update)(const update_job *job, range rows, update_sums *sums, void *scratch);
    /* Returns how many rows reached max_iter. */
    int64_t (*solve)(const solve_job *job, range rows, void *scratch);
    entry_sums (*measure)(const product_job *job, range rows, void *scratch);

    /* Adds to `gram`, as in update_sums, in double precision throughout if `exact`. */
    void (*gram)(const void *factor, int stride, range rows, bool exact, double *gram,
                 void *scratch);
    /* Multiplies each row by a stride x stride matrix, in place. */
    void (*rotate)(void *factor, int stride, range rows, const void *matrix, void *scratch);

    void (*widen)(const void *from, int64_t count, double scale, double *to);
    void (*narrow)(const double *from, int64_t count, double scale, void *to);
} kernel_table;

/* The best table for rows of k numbers on this CPU, or the one that PARNMF_KERNELS names. */
const kernel_table *kernels_select(parnmf_precision precision, int k, parnmf_error *error);

static inline int kernels_stride(const kernel_table *kernels, int k) {
    return (int)round_up(k, kernels->stride_multiple);
}
