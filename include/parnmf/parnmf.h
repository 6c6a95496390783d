/* parnmf: distributed non-negative matrix factorization, X ~ W H.
 *
 * The calls here fit and transform a matrix in memory; job.h has files, text, checkpoints, sweeps
 * and reports.
 *
 * A call that takes a communicator or a model and returns a status is collective: every rank makes
 * it, and every rank gets the same status and message. The library never prints or exits, and it
 * keeps no global state. Initialize MPI with MPI_THREAD_FUNNELED or more. */
#ifndef PARNMF_PARNMF_H
#define PARNMF_PARNMF_H

#include "input.h"

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PARNMF_API __attribute__((visibility("default")))

#define PARNMF_MAX_K 4096
#define PARNMF_REFINE_AUTO (-1)

typedef enum {
    PARNMF_OK,
    PARNMF_BAD_ARGUMENT,
    PARNMF_BAD_INPUT,
    PARNMF_NO_MEMORY,
    PARNMF_IO_ERROR,
    PARNMF_NUMERICAL_ERROR,
    PARNMF_STOPPED /* on request or for lack of time; the same task goes on from where it was */
} parnmf_status;

typedef struct {
    parnmf_status status;
    char message[1024];
} parnmf_error;

/* Consecutive rows of W, or consecutive columns of H: `count` runs of k numbers. */
typedef struct {
    int64_t first;
    int64_t count;
    const double *values;
} parnmf_slab;

typedef enum { PARNMF_W, PARNMF_H } parnmf_factor;
/* A job's loss begins as AUTO, which is KL for raw text and Frobenius for a matrix. */
typedef enum { PARNMF_LOSS_AUTO = -1, PARNMF_FROBENIUS, PARNMF_KL } parnmf_loss;
typedef enum { PARNMF_SINGLE, PARNMF_DOUBLE } parnmf_precision;
typedef enum { PARNMF_CONVERGED, PARNMF_MAX_ITER, PARNMF_INTERRUPTED } parnmf_stop_reason;

/* Which cells of X are unknown, rather than zero. A NaN is unknown under both ABSENT and NAN. */
typedef enum {
    PARNMF_MISSING_NONE,
    PARNMF_MISSING_ABSENT, /* all but the stored entries, which may be zeros */
    PARNMF_MISSING_NAN     /* only those that hold NaN */
} parnmf_missing;

typedef enum {
    PARNMF_SOLVER_AUTO,  /* HALS for the Frobenius loss, AMU for KL; NEWTON with `missing` */
    PARNMF_SOLVER_HALS,  /* extrapolated coordinate descent; Frobenius only */
    PARNMF_SOLVER_MU,    /* Lee and Seung's multiplicative updates, as published */
    PARNMF_SOLVER_AMU,   /* accelerated multiplicative updates; KL only */
    PARNMF_SOLVER_NEWTON /* a Newton step for each row; only with `missing` */
} parnmf_solver;

typedef enum {
    PARNMF_INIT_AUTO,
    PARNMF_INIT_RANDOM,
    PARNMF_INIT_NNDSVD,
    PARNMF_INIT_NNDSVDA,
    PARNMF_INIT_NNDSVDAR,
    PARNMF_INIT_ANCHORS /* from the k columns that best explain the heaviest ones */
} parnmf_init;

typedef struct {
    int iteration;         /* from 1 */
    double seconds;        /* since the fit began, layout and start included */
    double loss;           /* half the squared error, or the KL divergence */
    double relative_error; /* NaN under the KL loss */
} parnmf_progress;

/* Called on every rank after each iteration. False from any rank ends the fit on all. */
typedef bool (*parnmf_monitor)(const parnmf_progress *progress, void *context);

/* Components that are known beforehand. They come first in the model, and k counts them. */
typedef struct {
    int fixed;       /* these are kept as they are, in their own scale */
    int seeded;      /* these follow, and are learnt: each is 1 at its seed words and 0 elsewhere */
    const double *h; /* fixed + seeded numbers for each column of X; all of them on every rank */
} parnmf_known;

/* Begin with parnmf_default_options(), then set k. All ranks must agree on the numbers. */
typedef struct {
    int k;
    parnmf_loss loss;
    parnmf_solver solver;
    parnmf_init init;
    parnmf_precision precision;
    int max_iter;
    int refine; /* rounds of the search for a better optimum, or PARNMF_REFINE_AUTO */
    int64_t seed;
    double tol; /* 0 never stops early */
    double l1_w, l1_h, l2_w, l2_h;
    bool svd_bound;
    int threads;                /* 0, or more than this rank's share of the cores: that share */
    int grid_rows, grid_cols;   /* 0: the grid with the least traffic */
    const parnmf_slab *start_w; /* with start_h, overrides `init`; the ranks' slabs tile W */
    const parnmf_slab *start_h; /* may be given alone */
    parnmf_monitor monitor;
    void *monitor_context;
    double alpha_w, alpha_h, l1_ratio; /* scikit-learn's penalties, in the units of X */
    const parnmf_known *known;         /* or NULL */
    parnmf_missing missing;
    double memory; /* the most bytes that the ranks of a node may take together; 0: all it has */
} parnmf_options;

typedef struct {
    int iterations;
    parnmf_stop_reason stop_reason;
    double loss;           /* of the returned factors, without penalties */
    double relative_error; /* |X - WH| / |X| of the returned factors */
    double svd_bound;      /* the least relative error of any rank-k matrix; NaN if not asked for */
    bool svd_bound_converged; /* if false, svd_bound is an estimate from above, not a bound */
    int dead_parts;           /* parts with no weight; they come last */
    parnmf_solver solver;     /* what AUTO stood for */
    parnmf_init init;
    parnmf_precision precision;
    int grid_rows, grid_cols, threads;
    const char *kernels;              /* the instruction set in use */
    int64_t bytes_sent_per_iteration; /* by the busiest rank */
    double imbalance;                 /* the busiest rank's cost over the mean */
    double layout_seconds, start_seconds, iterate_seconds, finish_seconds, bound_seconds;
} parnmf_summary;

/* All that parnmf_transform needs of a model. The ranks' slabs tile H. A new row w pays
 * linear[c] * w[c] + quadratic[c] * w[c]^2 / 2 for part c; NULL stands for zeros.
 *
 * A model that was fitted with `missing` has a prior of k + 3 numbers: a typical row t, then a, b
 * and d. A row whose n known cells have the mean x also pays, for each part,
 * (a + b * n) / max(1, d * x) * (w[c] / t[c] - 1)^2 / 2. */
typedef struct {
    int k;
    parnmf_loss loss;
    parnmf_slab h;
    const double *linear;
    const double *quadratic;
    const double *prior; /* or NULL; read only under the option `missing` */
} parnmf_parts;

typedef struct parnmf_model parnmf_model;

PARNMF_API const char *parnmf_version(void);
PARNMF_API parnmf_options parnmf_default_options(void);

/* Factorizes X. Each row of H sums to 1, and parts are ordered by their total weight in W. */
PARNMF_API parnmf_status parnmf_fit(MPI_Comm comm, const parnmf_csr *x,
                                    const parnmf_options *options, parnmf_model **model,
                                    parnmf_error *error);

PARNMF_API const parnmf_summary *parnmf_model_summary(const parnmf_model *model);

/* Copies `count` rows of W, or columns of H, from `first` on, as runs of k numbers. Each rank asks
 * for the range that it wants, which may be empty. */
PARNMF_API parnmf_status parnmf_model_get(const parnmf_model *model, parnmf_factor factor,
                                          int64_t first, int64_t count, double *values,
                                          parnmf_error *error);

/* Fills `parts` with arrays that live as long as the model. */
PARNMF_API parnmf_status parnmf_model_parts(parnmf_model *model, parnmf_parts *parts,
                                            parnmf_error *error);

/* Collective. Accepts NULL. */
PARNMF_API void parnmf_model_destroy(parnmf_model *model);

/* Solves for the weights of this rank's rows of X under fixed parts: `w` takes x->rows runs of k
 * numbers. Of the options, which may be NULL, it reads tol, max_iter, precision, threads and
 * missing. */
PARNMF_API parnmf_status parnmf_transform(MPI_Comm comm, const parnmf_csr *x,
                                          const parnmf_parts *parts, const parnmf_options *options,
                                          double *w, parnmf_error *error);

#ifdef __cplusplus
}
#endif

#include "job.h"

#endif
