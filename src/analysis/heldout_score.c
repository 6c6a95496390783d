/* A prediction is `trust` times the parts' own, plus the rest times a plain one: the background,
 * scaled to the row's visible sum. Weights from a few dozen words are noisy, and without this
 * shrinkage real but faint parts would count against a model, and an unforeseen word would make
 * the KL loss infinite. Trust is one number for the whole model, set where the loss is least.
 *
 * Each rank solves for a share of the rows, and predicts the columns of its slab of H. */
#include "analysis/heldout.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "solver/transform.h"

#include <math.h>

/* Hidden cells count this much, as zeros, toward a row's weights. It bounds the weight of a part
 * that lies almost wholly in hidden columns. */
#define HIDDEN_WEIGHT 0.01

enum { TRUST_SEARCH_STEPS = 18 };

typedef struct {
    double value, fitted, plain;
    int batch;
} prediction;

/* Over hidden cells, zeros included: the sums of the two predictions and of their products. */
typedef struct {
    double fitted, plain, fitted_fitted, fitted_plain, plain_plain;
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

parnmf_options solving_options(const parnmf_options *fitting) {
    parnmf_options solving = parnmf_default_options();
    solving.precision = fitting->precision;
    solving.threads = fitting->threads;
    return solving;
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

static void add_cells(int k, const double *w, double plain_weight, const double *sums,
                      cell_sums *cells) {
    const double *gram = sums + k + 1, *with_background = gram + (int64_t)k * (k + 1);
    cells->fitted += dot(w, sums, k);
    cells->plain += plain_weight * sums[k];
    for (int c = 0; c < k; c++)
        if (w[c] != 0)
            cells->fitted_fitted += w[c] * dot(w, gram + (int64_t)c * (k + 1), k);
    cells->fitted_plain += plain_weight * dot(w, with_background, k);
    cells->plain_plain += plain_weight * plain_weight * with_background[k];
}

static double visible_sum(const heldout_set *set, int64_t row, int fold) {
    double sum = 0;
    for (int64_t p = set->rows.offsets[row]; p < set->rows.offsets[row + 1]; p++)
        if (set->fold[csr_column(&set->rows, p)] != fold)
            sum += csr_value(&set->rows, p);
    return sum;
}

static void predict_non_zeros(scoring *s, int64_t row, int fold, const double *w,
                              double plain_weight, parnmf_error *error) {
    const csr *rows = &s->set->rows;
    const parnmf_slab *h = &s->parts->h;
    for (int64_t p = rows->offsets[row]; p < rows->offsets[row + 1]; p++) {
        int64_t j = csr_column(rows, p);
        if (s->set->fold[j] == fold && j >= h->first && j < h->first + h->count &&
            reserve(&s->predictions, &s->capacity, s->count + 1, sizeof(prediction), error))
            s->predictions[s->count++] =
                (prediction){csr_value(rows, p), dot(w, column_of(s->parts, j), s->parts->k),
                             plain_weight * s->set->background[j], (int)(row % HELDOUT_BATCHES)};
    }
}

static bool predict_fold(scoring *s, int fold, const parnmf_options *options, parnmf_error *error) {
    int k = s->parts->k;
    SCOPED double *weights = solve_weights(s, fold, options, error);
    SCOPED double *sums = weights ? sum_hidden_columns(s, fold, error) : NULL;
    if (!sums)
        return false;
    double visible_background = 1 - sums[k];
    for (int64_t row = 0; row < s->set->rows.rows; row++) {
        double visible = visible_sum(s->set, row, fold);
        if (visible == 0 || visible_background <= 0)
            continue; /* nothing to go by, at any k */
        const double *w = weights + row * k;
        double plain_weight = visible / visible_background;
        predict_non_zeros(s, row, fold, w, plain_weight, error);
        if (row >= s->own_rows.first && row < range_end(s->own_rows))
            add_cells(k, w, plain_weight, sums, &s->cells[row % HELDOUT_BATCHES]);
    }
    return agree(s->set->comm, error);
}

/* Either loss is a sum over all cells, in closed form, and a correction at each non-zero. */
static double loss_at(const scoring *s, double trust, heldout_loss *loss) {
    bool kl = s->parts->loss == PARNMF_KL;
    double doubt = 1 - trust;
    for (int b = 0; b < HELDOUT_BATCHES; b++) {
        const cell_sums *c = &s->cells[b];
        loss->batch[b] = kl ? trust * c->fitted + doubt * c->plain
                            : trust * (trust / 2 * c->fitted_fitted + doubt * c->fitted_plain) +
                                  doubt * doubt / 2 * c->plain_plain;
    }
    for (int64_t i = 0; i < s->count; i++) {
        const prediction *p = &s->predictions[i];
        double guess = trust * p->fitted + doubt * p->plain;
        loss->batch[p->batch] += p->value * (kl ? log(p->value / guess) - 1 : p->value / 2 - guess);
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

bool heldout_score(const heldout_set *set, const parnmf_parts *parts, const parnmf_options *options,
                   heldout_loss *loss, parnmf_error *error) {
    range own_rows = even_share(set->rows.rows, comm_size(set->comm), comm_rank(set->comm));
    scoring s = {.set = set, .parts = parts, .own_rows = own_rows};
    parnmf_options solving = solving_options(options);
    bool fine = true;
    for (int fold = 0; fine && fold < COLUMN_FOLDS; fold++)
        fine = predict_fold(&s, fold, &solving, error);
    if (fine)
        least_loss(&s, loss);
    free(s.predictions);
    return fine;
}

bool heldout_score_baseline(const heldout_set *set, const parnmf_options *options,
                            heldout_loss *loss, parnmf_error *error) {
    range own = even_share(set->rows.cols, comm_size(set->comm), comm_rank(set->comm));
    parnmf_parts background = {
        .k = 1, .loss = options->loss, .h = {own.first, own.count, set->background + own.first}};
    return heldout_score(set, &background, options, loss, error);
}
