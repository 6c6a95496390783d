/* A model is told the sum of a row's hidden cells, and says how it is spread over them. It thus
 * gains nothing by judging a row's size better, which spare parts can do even on pure noise.
 *
 * A prediction is `trust` times the parts' own, plus the rest times a plain one: the background.
 * Weights from a few dozen words are noisy, and without this shrinkage real but faint parts would
 * count against a model, and an unforeseen word would make the KL loss infinite. Trust is one
 * number for the whole model, set where the loss is least. At 0 it gives the baseline.
 *
 * Each rank solves for a share of the rows, and predicts the columns of its slab of H. */
#include "analysis/heldout.h"

#include "analysis/solving_options.h"
#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "solver/transform.h"

#include <math.h>

/* Hidden cells count this much, as zeros, toward a row's weights. It bounds the weight of a part
 * that lies almost wholly in hidden columns. */
#define HIDDEN_WEIGHT 0.01

/* A loss below this share of the values' size is only rounding. */
#define ROUNDING_LOSS 1e-12

enum { TRUST_SEARCH_STEPS = 18 };

typedef struct {
    double value, fitted, plain;
    int batch;
} prediction;

/* Over hidden cells, zeros included: the sums of the products of the two predictions. */
typedef struct {
    double fitted_fitted, fitted_plain, plain_plain;
} cell_sums;

typedef struct {
    const heldout_set *set;
    const parnmf_parts *parts;
    range own_rows;
    prediction *predictions; /* of the non-zeros in this rank's columns */
    int64_t count, capacity;
    cell_sums cells[HELDOUT_BATCHES]; /* of this rank's rows */
} scoring;

static const double *column_of(const parnmf_parts *parts, int64_t column) {
    return parts->h.values + (column - parts->h.first) * parts->k;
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
    const parnmf_slab *h = &s->parts->h;
    int k = s->parts->k;
    double fade = s->parts->loss == PARNMF_KL ? HIDDEN_WEIGHT : sqrt(HIDDEN_WEIGHT);
    double *faded = allocate(h->count * k, sizeof *faded, error);
    for (int64_t j = 0; faded && j < h->count; j++) {
        double factor = s->set->fold[h->first + j] == fold ? fade : 1;
        for (int c = 0; c < k; c++)
            faded[j * k + c] = factor * h->values[j * k + c];
    }
    return faded;
}

/* Every held-out row's weights, from the columns outside the fold; NULL on all ranks on failure. */
static double *solve_weights(const scoring *s, int fold, const parnmf_options *options,
                             parnmf_error *error) {
    MPI_Comm comm = s->set->comm;
    parnmf_parts parts = *s->parts;
    SCOPED double *faded = fade_hidden_columns(s, fold, error);
    SCOPED double *own = allocate(s->own_rows.count * parts.k, sizeof *own, error);
    SCOPED_BY(csr_free) csr visible = {0};
    copy_visible(s->set, s->own_rows, fold, &visible, error);
    if (!agree(comm, error))
        return NULL;
    parts.h.values = faded;
    row_block block = row_block_stack(comm, visible);
    if (!transform_rows(&block, &parts, options, own, NULL, error))
        return NULL;
    int64_t total = 0;
    return all_gather(comm, own, s->own_rows.count * parts.k, sizeof *own, &total, error);
}

/* Of the hidden columns of H, with the background as part k: a row of sums, then the Gram matrix.
 */
static double *sum_hidden_columns(const scoring *s, int fold, parnmf_error *error) {
    int k = s->parts->k;
    int64_t width = k + 1;
    double *sums = allocate_zeroed((width + 1) * width, sizeof *sums, error);
    if (!agree(s->set->comm, error)) {
        free(sums);
        return NULL;
    }
    for (int64_t j = s->parts->h.first; j < s->parts->h.first + s->parts->h.count; j++) {
        const double *h = column_of(s->parts, j);
        for (int a = 0; s->set->fold[j] == fold && a <= k; a++) {
            double value = a < k ? h[a] : s->set->background[j];
            sums[a] += value;
            if (value == 0 || s->parts->loss == PARNMF_KL)
                continue;
            double *products = sums + (a + 1) * width;
            for (int b = 0; b < k; b++)
                products[b] += value * h[b];
            products[k] += value * s->set->background[j];
        }
    }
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

/* Fills k + 1 weights that predict the hidden sum. Parts that predict nothing leave it all to the
 * background. */
static void scale_weights(int k, const double *solved, const double *sums, double hidden,
                          double *w) {
    double predicted = dot(solved, sums, k);
    for (int c = 0; c < k; c++)
        w[c] = predicted > 0 ? solved[c] / predicted * hidden : 0;
    w[k] = predicted > 0 ? 0 : hidden / sums[k];
}

static void predict_non_zeros(scoring *s, int64_t row, int fold, const double *w, double plain,
                              parnmf_error *error) {
    const csr *rows = &s->set->rows;
    const parnmf_slab *h = &s->parts->h;
    int k = s->parts->k;
    for (int64_t p = rows->offsets[row]; p < rows->offsets[row + 1]; p++) {
        int64_t j = csr_column(rows, p);
        if (s->set->fold[j] != fold || j < h->first || j >= h->first + h->count ||
            !reserve(&s->predictions, &s->capacity, s->count + 1, sizeof(prediction), error))
            continue;
        double background = s->set->background[j];
        s->predictions[s->count++] =
            (prediction){csr_value(rows, p), dot(w, column_of(s->parts, j), k) + w[k] * background,
                         plain * background, (int)(row % HELDOUT_BATCHES)};
    }
}

static bool predict_fold(scoring *s, int fold, const parnmf_options *options, parnmf_error *error) {
    int k = s->parts->k;
    SCOPED double *weights = solve_weights(s, fold, options, error);
    SCOPED double *sums = weights ? sum_hidden_columns(s, fold, error) : NULL;
    if (!sums)
        return false;
    SCOPED double *w = allocate(k + 1, sizeof *w, error);
    for (int64_t row = 0; w && row < s->set->rows.rows; row++) {
        double hidden = hidden_sum(s->set, row, fold);
        if (hidden == 0)
            continue;
        scale_weights(k, weights + row * k, sums, hidden, w);
        predict_non_zeros(s, row, fold, w, hidden / sums[k], error);
        if (row >= s->own_rows.first && row < range_end(s->own_rows))
            add_cells(k, w, sums, &s->cells[row % HELDOUT_BATCHES]);
    }
    return agree(s->set->comm, error);
}

/* The squared error is a sum over all cells, in closed form, corrected at each non-zero. The KL
 * divergence needs only the non-zeros, since the predictions have the right sum. */
static double loss_at(const scoring *s, double trust, heldout_loss *loss) {
    bool kl = s->parts->loss == PARNMF_KL;
    double doubt = 1 - trust;
    for (int b = 0; b < HELDOUT_BATCHES; b++) {
        const cell_sums *c = &s->cells[b];
        loss->batch[b] = kl ? 0
                            : trust * (trust / 2 * c->fitted_fitted + doubt * c->fitted_plain) +
                                  doubt * doubt / 2 * c->plain_plain;
    }
    for (int64_t i = 0; i < s->count; i++) {
        const prediction *p = &s->predictions[i];
        double guess = trust * p->fitted + doubt * p->plain;
        loss->batch[p->batch] += p->value * (kl ? log(p->value / guess) : p->value / 2 - guess);
    }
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
    double size = 0;
    for (int64_t i = 0; i < s->count; i++)
        size += pow(s->predictions[i].value, s->parts->loss == PARNMF_KL ? 1 : 2);
    return all_reduce_double(s->set->comm, size, MPI_SUM);
}

bool heldout_score(const heldout_set *set, const parnmf_parts *parts, const parnmf_options *options,
                   heldout_loss *loss, heldout_loss *baseline, parnmf_error *error) {
    range own_rows = even_share(set->rows.rows, comm_size(set->comm), comm_rank(set->comm));
    scoring s = {.set = set, .parts = parts, .own_rows = own_rows};
    parnmf_options solving = solving_options(options);
    bool fine = true;
    for (int fold = 0; fine && fold < set->folds; fold++)
        fine = predict_fold(&s, fold, &solving, error);
    if (fine) {
        least_loss(&s, loss);
        if (loss_at(&s, 0, baseline) <= ROUNDING_LOSS * hidden_size(&s))
            *baseline = (heldout_loss){0};
    }
    free(s.predictions);
    return fine;
}
