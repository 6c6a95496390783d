/* A model is told the sum of a row's hidden cells, and says how it is spread over them. It thus
 * gains nothing by judging a row's size better, which spare components can do even on pure noise.
 *
 * A prediction is `trust` times the components' own, plus the rest times a plain one: the
 * background. Weights from a few dozen words are noisy, and without this shrinkage real but faint
 * components would count against a model, and an unforeseen word would make the KL loss infinite.
 * Trust is one number for the whole model, set where the loss is least. At 0 it gives the baseline.
 *
 * Each rank solves for a share of the rows, and predicts the columns of its slab of H. Threads
 * take whole batches, so their number changes no sum. */
#include "analysis/heldout.h"

#include "analysis/solving_options.h"
#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "solver/loss.h"
#include "solver/transform.h"

#include <math.h>

/* Hidden cells count this much, as zeros, toward a row's weights. It bounds the weight of a
 * component that lies almost wholly in hidden columns. */
#define HIDDEN_WEIGHT 0.01

enum { TRUST_SEARCH_STEPS = 18 };

typedef struct {
    double value, fitted, plain;
} prediction;

/* Over hidden cells, zeros included: the sums of the products of the two predictions. */
typedef struct {
    double fitted_fitted, fitted_plain, plain_plain;
} cell_sums;

/* Batch b is every HELDOUT_BATCHES-th row, from row b on. */
typedef struct {
    prediction *predictions; /* of its non-zeros in this rank's columns */
    int64_t count;
    cell_sums cells; /* of this rank's rows */
    double *w;       /* k + 1 weights of the row at hand */
} row_batch;

typedef struct {
    const heldout_set *set;
    const parnmf_parts *components;
    const loss_operations *loss;
    parnmf_options solving;
    range own_rows;
    row_batch batches[HELDOUT_BATCHES];
} scoring;

static bool has_column(const parnmf_parts *components, int64_t column) {
    return column >= components->h.first && column < components->h.first + components->h.count;
}

/* Each non-zero is hidden in one fold, and so predicted once. */
static void allocate_batch(const scoring *s, int b, row_batch *batch, parnmf_error *error) {
    const csr *rows = &s->set->rows;
    int64_t count = 0;
    for (int64_t row = b; row < rows->rows; row += HELDOUT_BATCHES)
        for (int64_t p = rows->offsets[row]; p < rows->offsets[row + 1]; p++)
            count += has_column(s->components, csr_column(rows, p));
    batch->predictions = allocate(count, sizeof(prediction), error);
    batch->w = allocate(s->components->k + 1, sizeof(double), error);
}

static void scoring_free(scoring *s) {
    for (int b = 0; b < HELDOUT_BATCHES; b++) {
        free(s->batches[b].predictions);
        free(s->batches[b].w);
    }
}

static const double *column_of(const parnmf_parts *components, int64_t column) {
    return components->h.values + (column - components->h.first) * components->k;
}

static double dot(const double *a, const double *b, int count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static bool copy_visible(const heldout_set *set, range own, int fold, csr *visible,
                         parnmf_error *error) {
    const csr *rows = &set->rows;
    const int64_t *offsets = rows->offsets + own.first;
    if (!csr_allocate(visible, own.count, rows->cols, offsets[own.count] - offsets[0],
                      PARNMF_DOUBLE, error))
        return false;
    int64_t kept = 0;
    for (int64_t row = 0; row < own.count; row++) {
        for (int64_t p = offsets[row]; p < offsets[row + 1]; p++)
            if (set->fold[csr_column(rows, p)] != fold)
                csr_set(visible, kept++, csr_column(rows, p), csr_value(rows, p));
        visible->offsets[row + 1] = kept;
    }
    return true;
}

static double *fade_hidden_columns(const scoring *s, int fold, parnmf_error *error) {
    const parnmf_slab *h = &s->components->h;
    int k = s->components->k;
    double fade = pow(HIDDEN_WEIGHT, 1.0 / s->loss->degree);
    double *faded = allocate(h->count * k, sizeof *faded, error);
    for (int64_t j = 0; faded && j < h->count; j++) {
        double factor = s->set->fold[h->first + j] == fold ? fade : 1;
        for (int c = 0; c < k; c++)
            faded[j * k + c] = factor * h->values[j * k + c];
    }
    return faded;
}

/* Every held-out row's weights, from the columns outside the fold; NULL on all ranks on failure. */
static double *solve_weights(const scoring *s, int fold, parnmf_error *error) {
    MPI_Comm comm = s->set->comm;
    parnmf_parts components = *s->components;
    SCOPED double *faded = fade_hidden_columns(s, fold, error);
    SCOPED double *own = allocate(s->own_rows.count * components.k, sizeof *own, error);
    SCOPED_BY(csr_free) csr visible = {0};
    copy_visible(s->set, s->own_rows, fold, &visible, error);
    if (!agree(comm, error))
        return NULL;
    components.h.values = faded;
    row_block block = row_block_stack(comm, visible);
    if (!transform_rows(&block, &components, &s->solving, own, NULL, error))
        return NULL;
    int64_t total = 0;
    return all_gather(comm, own, s->own_rows.count * components.k, sizeof *own, &total, error);
}

static void add_column(const scoring *s, int64_t j, range components, double *sums) {
    int k = s->components->k;
    const double *h = column_of(s->components, j);
    for (int64_t a = components.first; a < range_end(components); a++) {
        double value = a < k ? h[a] : s->set->background[j];
        if (value == 0)
            continue;
        sums[a] += value;
        if (!s->loss->uses_gram)
            continue;
        double *products = sums + (a + 1) * (k + 1);
        for (int b = 0; b < k; b++)
            products[b] += value * h[b];
        products[k] += value * s->set->background[j];
    }
}

/* Of the hidden columns of H, with the background as component k: a row of sums, then the Gram
 * matrix, which KL does not need. NULL on all ranks on failure. */
static double *sum_hidden_columns(const scoring *s, int fold, parnmf_error *error) {
    enum { COMPONENTS_FOR_A_THREAD = 32 }; /* with fewer, threads would fight over cache lines */
    const parnmf_slab *h = &s->components->h;
    int64_t width = s->components->k + 1,
            shares = divide_up(s->components->k, COMPONENTS_FOR_A_THREAD);
    double *sums = allocate_zeroed((width + 1) * width, sizeof *sums, error);
    if (!agree(s->set->comm, error)) {
        free(sums);
        return NULL;
    }
#pragma omp parallel for num_threads(s->solving.threads) schedule(dynamic)
    for (int64_t share = 0; share < shares; share++)
        for (int64_t j = h->first; j < h->first + h->count; j++)
            if (s->set->fold[j] == fold)
                add_column(s, j, even_share(width, shares, share), sums);
    all_reduce(s->set->comm, sums, (width + 1) * width, MPI_DOUBLE, MPI_SUM);
    return sums;
}

static void add_cells(int k, const double *w, const double *sums, cell_sums *cells) {
    const double *gram = sums + k + 1, *with_background = gram + (int64_t)k * (k + 1);
    double plain = dot(w, sums, k + 1) / sums[k];
    for (int c = 0; c <= k; c++)
        if (w[c] != 0)
            cells->fitted_fitted += w[c] * dot(w, gram + (int64_t)c * (k + 1), k + 1);
    cells->fitted_plain += plain * dot(w, with_background, k + 1);
    cells->plain_plain += plain * plain * with_background[k];
}

static double hidden_sum(const heldout_set *set, int64_t row, int fold) {
    double sum = 0;
    for (int64_t p = set->rows.offsets[row]; p < set->rows.offsets[row + 1]; p++)
        if (set->fold[csr_column(&set->rows, p)] == fold)
            sum += csr_value(&set->rows, p);
    return sum;
}

/* Fills k + 1 weights that predict the hidden sum. Components that predict nothing leave it all to
 * the background. */
static void scale_weights(int k, const double *solved, const double *sums, double hidden,
                          double *w) {
    double predicted = dot(solved, sums, k);
    for (int c = 0; c < k; c++)
        w[c] = predicted > 0 ? solved[c] / predicted * hidden : 0;
    w[k] = predicted > 0 ? 0 : hidden / sums[k];
}

static void predict_non_zeros(const scoring *s, int64_t row, int fold, double plain,
                              row_batch *batch) {
    const csr *rows = &s->set->rows;
    int k = s->components->k;
    for (int64_t p = rows->offsets[row]; p < rows->offsets[row + 1]; p++) {
        int64_t j = csr_column(rows, p);
        if (s->set->fold[j] != fold || !has_column(s->components, j))
            continue;
        double background = s->set->background[j];
        double fitted = dot(batch->w, column_of(s->components, j), k) + batch->w[k] * background;
        batch->predictions[batch->count++] =
            (prediction){csr_value(rows, p), fitted, plain * background};
    }
}

static bool predict_fold(scoring *s, int fold, parnmf_error *error) {
    int k = s->components->k;
    SCOPED double *weights = solve_weights(s, fold, error);
    SCOPED double *sums = weights ? sum_hidden_columns(s, fold, error) : NULL;
    if (!sums)
        return false;
#pragma omp parallel for num_threads(s->solving.threads) schedule(dynamic)
    for (int b = 0; b < HELDOUT_BATCHES; b++) {
        row_batch batch = s->batches[b]; /* a copy, since neighbours share a cache line */
        for (int64_t row = b; row < s->set->rows.rows; row += HELDOUT_BATCHES) {
            double hidden = hidden_sum(s->set, row, fold);
            if (hidden == 0)
                continue;
            scale_weights(k, weights + row * k, sums, hidden, batch.w);
            predict_non_zeros(s, row, fold, hidden / sums[k], &batch);
            if (s->loss->uses_gram && row >= s->own_rows.first && row < range_end(s->own_rows))
                add_cells(k, batch.w, sums, &batch.cells);
        }
        s->batches[b] = batch;
    }
    return true;
}

/* The squared error is a sum over all cells, in closed form, corrected at each non-zero. The KL
 * divergence needs only the non-zeros, since the predictions have the right sum. */
static double batch_loss(const row_batch *batch, const loss_operations *operations, double trust) {
    const cell_sums *c = &batch->cells;
    double doubt = 1 - trust;
    double loss = trust * (trust / 2 * c->fitted_fitted + doubt * c->fitted_plain) +
                  doubt * doubt / 2 * c->plain_plain;
    for (const prediction *p = batch->predictions; p < batch->predictions + batch->count; p++) {
        double guess = trust * p->fitted + doubt * p->plain;
        loss += operations->non_zero_cost(p->value, guess);
    }
    return loss;
}

static double loss_at(const scoring *s, double trust, heldout_loss *loss) {
#pragma omp parallel for num_threads(s->solving.threads)
    for (int b = 0; b < HELDOUT_BATCHES; b++)
        loss->batch[b] = batch_loss(&s->batches[b], s->loss, trust);
    all_reduce(s->set->comm, loss->batch, HELDOUT_BATCHES, MPI_DOUBLE, MPI_SUM);
    return heldout_total(loss);
}

/* The loss is convex in the trust: golden-section search, which never reaches either end. */
static void least_loss(const scoring *s, heldout_loss *loss) {
    const double golden = 0.3819660112501051;
    double near = 0, far = 1, best = golden, least = loss_at(s, best, loss);
    for (int step = 0; step < TRUST_SEARCH_STEPS; step++) {
        heldout_loss trial;
        double trust = best + golden * (far - best), total = loss_at(s, trust, &trial);
        if (total < least) {
            near = best;
            best = trust;
            least = total;
            *loss = trial;
        } else {
            far = near;
            near = trust;
        }
    }
}

double heldout_total(const heldout_loss *loss) {
    double total = 0;
    for (int b = 0; b < HELDOUT_BATCHES; b++)
        total += loss->batch[b];
    return total;
}

/* The size of the hidden values, in the units of the loss. */
static double hidden_size(const scoring *s) {
    const csr *rows = &s->set->rows;
    double size = 0;
    for (int64_t p = 0; p < csr_entries(rows); p++)
        size += times_power(1, csr_value(rows, p), s->loss->degree);
    return size;
}

bool heldout_score(const heldout_set *set, const parnmf_parts *components,
                   const parnmf_options *options, heldout_loss *loss, heldout_loss *baseline,
                   parnmf_error *error) {
    range own_rows = even_share(set->rows.rows, comm_size(set->comm), comm_rank(set->comm));
    SCOPED_BY(scoring_free)
    scoring s = {set, components, loss_operations_for(components->loss), solving_options(options),
                 own_rows};
    for (int b = 0; b < HELDOUT_BATCHES; b++)
        allocate_batch(&s, b, &s.batches[b], error);
    if (!agree(set->comm, error))
        return false;
    for (int fold = 0; fold < set->folds; fold++)
        if (!predict_fold(&s, fold, error))
            return false;
    least_loss(&s, loss);
    if (loss_at(&s, 0, baseline) <= ROUNDING_LOSS * hidden_size(&s))
        *baseline = (heldout_loss){0};
    return true;
}
