#include "solver/footprint.h"

#include "base/integers.h"
#include "base/packed.h"
#include "dist/cooccurrence.h"
#include "dist/svd.h"
#include "solver/search.h"
#include "sparse/packing.h"

#include <math.h>

/* A rank's share of everything that grows with the job. */
typedef struct {
    double entry_bytes; /* of one copy of its block of X */
    double x_bytes;     /* of all copies */
    double owned, ghosts, most_ghosts;
} rank_share;

static double row_bytes(int k, parnmf_precision precision) {
    parnmf_error ignored = {0};
    const kernel_table *kernels = kernels_select(precision, k, &ignored);
    return (double)real_size(precision) * (kernels ? kernels_stride(kernels, k) : k);
}

/* `copies` of both factors, of which one has ghosts, and the buffer for messages. */
static double factor_bytes(const rank_share *share, int k, int copies, const parnmf_options *o) {
    double squares = (1.0 + 6 * o->threads) * k * k * (double)sizeof(double);
    return row_bytes(k, o->precision) *
               (copies * share->owned + share->ghosts + share->most_ghosts) +
           squares;
}

/* The candidates' Gram matrix, the reduced NMF's arrays, and a few numbers for each row and column.
 * A pilot fit has two copies of both factors, beside the one that it hands over, and under KL a
 * matrix of its own. */
static double anchor_start_bytes(const rank_share *share, int64_t cols, const parnmf_options *o) {
    enum { BYTES_PER_ROW = 32, REDUCED_ARRAYS = 5 };
    int64_t n = min64(most_candidates(o->k), max64(cols, 1));
    double reduced =
        BYTES_PER_ROW * (share->owned + share->ghosts) +
        (double)(n * (n * gram_copies(n, o->threads) + (int64_t)REDUCED_ARRAYS * o->k)) *
            (double)sizeof(double);
    if (o->solver == PARNMF_SOLVER_HALS)
        return reduced;
    return fmax(reduced, factor_bytes(share, o->k, 2, o)) + factor_bytes(share, o->k, 1, o) +
           (loss_operations_for(o->loss)->starts_from_root ? share->x_bytes : 0);
}

static double iterating_bytes(const rank_share *share, const grid_plan *grid, int k, int copies,
                              const parnmf_options *o) {
    const factor_share *w = &grid->share[PARNMF_W];
    bool stores = loss_operations_for(o->loss)->stores_products || (o->known && o->known->seeded);
    double products = stores ? w->owned + w->ghosts : 0;
    /* A Newton step sends and receives a linear system for each ghost. */
    double systems = 2 * share->most_ghosts * (double)system_size(k);
    return factor_bytes(share, k, copies, o) + (o->missing
                                                    ? systems * (double)real_size(o->precision)
                                                    : row_bytes(k, o->precision) * products);
}

/* The peak of the factors and of whatever starts or judges them. The search for a better optimum
 * holds a wider trial beside the best model. */
static double working_bytes(const rank_share *share, const grid_plan *grid, int64_t cols,
                            int copies, const parnmf_options *o) {
    double peak = iterating_bytes(share, grid, o->k, copies, o);
    double result = factor_bytes(share, o->k, 1, o);
    const search_operations *search = loss_operations_for(o->loss)->search;
    if (search && o->refine != 0)
        peak += iterating_bytes(share, grid, search->widest_trial(o->k), copies, o);
    if (o->init >= PARNMF_INIT_NNDSVD && o->init <= PARNMF_INIT_NNDSVDAR)
        peak = fmax(peak, result + factor_bytes(share, svd_width(o->k, false), 1, o));
    if (o->init == PARNMF_INIT_ANCHORS)
        peak = fmax(peak, anchor_start_bytes(share, cols, o));
    if (o->svd_bound)
        peak = fmax(peak, result + factor_bytes(share, svd_width(o->k, true), 1, o));
    return peak;
}

/* On any number of ranks, the two copies of H, its sums and the messages come to three copies. So
 * do the components in double and as the kernels read them, when W is solved at the end. An entry
 * is held as it was read, by rows and by columns. */
double streamed_footprint(int64_t cols, int64_t filled_cols, int64_t step_entries,
                          const parnmf_options *options) {
    enum { ANY_COLUMN = 8, FILLED_COLUMN = 48 };
    rank_share share = {.owned = (double)filled_cols};
    double passing = factor_bytes(&share, options->k, 3, options) + FILLED_COLUMN * share.owned;
    double solving = (double)cols * (options->k * (double)sizeof(double) +
                                     row_bytes(options->k, options->precision));
    return fmax(passing, solving) + ANY_COLUMN * (double)cols +
           4 * (double)step_entries * (double)entry_size(options->precision);
}

fit_footprint solver_footprint(int64_t rows, int64_t cols, int64_t entries, const grid_plan *grid,
                               const parnmf_options *options) {
    /* Bytes for each row of a factor that a rank owns or has a ghost of. While laying out, bytes
     * for each row and column of its grid row and column, for each nonempty column, and for any. */
    enum { OWNED = 28, GHOST = 36, MEMBER = 32, NONEMPTY_COLUMN = 16, ANY_COLUMN = 4 };
    parnmf_options o = solver_resolve_options(options);
    const factor_share *w = &grid->share[PARNMF_W], *h = &grid->share[PARNMF_H];
    double real = (double)real_size(o.precision), ranks = (double)grid->rows * grid->cols;
    int64_t m = llround(w->owned * ranks), n = llround(h->owned * ranks); /* the nonempty ones */
    rank_share share = {.entry_bytes = (double)entries * (double)entry_size(o.precision) / ranks,
                        .owned = w->owned + h->owned,
                        .ghosts = w->ghosts + h->ghosts,
                        .most_ghosts = fmax(w->ghosts, h->ghosts)};
    double index_bytes = OWNED * share.owned + GHOST * share.ghosts;
    double members = w->owned * grid->cols + h->owned * grid->rows;
    int64_t dense_cells = packed_dense_cells(m, n, entries) + packed_dense_cells(n, m, entries);
    share.x_bytes = 2 * share.entry_bytes + (o.missing ? 0 : real * (double)dense_cells / ranks);
    double numbers_per_row = o.missing ? (double)(o.k + system_size(o.k)) / 2 : o.k; /* both ways */
    int copies = o.solver == PARNMF_SOLVER_MU ? 1 : 2;
    return (fit_footprint){
        /* The second copy of X is made after the row block has gone. */
        .layout_bytes = share.entry_bytes + index_bytes + MEMBER * members +
                        (double)(NONEMPTY_COLUMN * n + ANY_COLUMN * cols),
        .fit_bytes = share.x_bytes + index_bytes + working_bytes(&share, grid, n, copies, &o),
        .state_bytes = copies * real * o.k * ((double)rows + (double)cols),
        .bytes_sent_per_iteration = grid->rows_sent * numbers_per_row * real};
}
