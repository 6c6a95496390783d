/* What keeps a seeded topic about its words. Let y say how much each row has of them. The fit
 * treats y as one more column of X, which this topic alone may explain: the objective gains the
 * loss of y against g w, at the best number g. So the topic's weights w are drawn to the rows that
 * have its words, and H is learnt from X alone.
 *
 * A seed that X does not support must not be forced on it, and each loss has its way:
 *
 * - Under KL a topic stays where it was put. So y is the words' sum, and the guide ends with the
 *   search. The fit then settles on an optimum of the loss alone.
 * - Under Frobenius a small topic would drift away, so the guide lasts. But y is the root of the
 *   sum of the words' products in pairs, which is zero for words that never meet. */
#include "solver/fit.h"

#include "base/memory.h"
#include "comm/collective.h"

#include <math.h>
#include <string.h>

enum { LEAST_GUIDED_ITERATIONS = 20 };

static const double least_weight = 1e-30;

static bool is_seed(const nmf_solver *s, int64_t column, int topic) {
    return s->options.known->h[column * known_count(s) + topic] > 0;
}

/* Collective. For each local row, its sum over a topic's seed words; then its sums of squares. */
static void sum_seed_columns(const nmf_solver *s, int topic, double *sums, parnmf_error *error) {
    const axis *rows = &s->matrix->axes[PARNMF_W], *columns = &s->matrix->axes[PARNMF_H];
    const packed_rows *x = &columns->x;
    memset(sums, 0, 2 * (size_t)rows->local * sizeof *sums);
    for (int64_t j = 0; j < columns->local; j++) {
        int64_t end = is_seed(s, columns->global_index[j], topic) ? x->offsets[j + 1] : 0;
        for (int64_t p = x->offsets[j]; p < end; p++) {
            sums[packed_index(x, p)] += packed_value(x, p);
            sums[rows->local + packed_index(x, p)] += packed_value(x, p) * packed_value(x, p);
        }
    }
    if (axis_reduce(rows, s->matrix->comm, sums, MPI_SUM, error))
        axis_reduce(rows, s->matrix->comm, sums + rows->local, MPI_SUM, error);
}

/* A seed of one word counts as two halves of it. */
static void list_rows(nmf_solver *s, int topic, const double *sums, int64_t *capacity,
                      parnmf_error *error) {
    const axis *rows = &s->matrix->axes[PARNMF_W];
    seed_guide *guide = &s->guide;
    int64_t words = 0, count = guide->offsets[topic];
    for (int64_t j = 0; j < s->matrix->axes[PARNMF_H].length; j++)
        words += is_seed(s, j, topic);
    for (int64_t i = 0; i < rows->owned; i++) {
        double pairs = sums[i] * sums[i] - sums[rows->local + i] / (words == 1 ? 2 : 1);
        double y = s->loss->keeps_guide ? sqrt(fmax(pairs, 0)) : sums[i];
        if (y > 0 && reserve(&guide->entries, capacity, count + 1, sizeof(guide_entry), error))
            guide->entries[count++] = (guide_entry){i, s->loss->seed_emphasis * y};
    }
    guide->offsets[topic + 1] = count;
}

/* A streamed X has no W to guide; its sample had. */
bool guide_create(nmf_solver *s, parnmf_error *error) {
    if (known_count(s) == fixed_count(s) || s->matrix->streamed)
        return true;
    seed_guide *guide = &s->guide;
    SCOPED double *sums = allocate(2 * s->matrix->axes[PARNMF_W].local, sizeof *sums, error);
    guide->offsets = allocate_zeroed(known_count(s) + 1, sizeof(int64_t), error);
    guide->sums = allocate(known_count(s), sizeof *guide->sums, error);
    if (!s->stored_products.rows)
        factor_create(&s->stored_products, &s->workspace, PARNMF_W, true, error);
    int64_t capacity = 0;
    for (int c = fixed_count(s); agree(s->matrix->comm, error) && c < known_count(s); c++) {
        sum_seed_columns(s, c, sums, error);
        list_rows(s, c, sums, &capacity, error);
    }
    return !failed(error);
}

void guide_end(nmf_solver *s) {
    release(&s->guide.offsets);
    release(&s->guide.entries);
    release(&s->guide.sums);
    if (!s->loss->stores_products)
        factor_destroy(&s->stored_products);
}

void guide_end_when_due(nmf_solver *s) {
    if (s->guide.offsets && !s->loss->keeps_guide &&
        (s->summary.iterations >= LEAST_GUIDED_ITERATIONS || s->convergence.converged)) {
        guide_end(s);
        convergence_forget(&s->convergence);
    }
}

static void *cell_of(const dist_factor *factor, int64_t row, int c) {
    return factor_row(factor, row) + (size_t)c * real_size(factor->workspace->matrix->precision);
}

static double value_at(const dist_factor *factor, int64_t row, int c) {
    double value = 0;
    factor->workspace->kernels->widen(cell_of(factor, row, c), 1, 1, &value);
    return value;
}

/* Collective. Sums over the rows that have seed words, of y and of the extrapolated w. */
static void measure(const nmf_solver *s) {
    const seed_guide *guide = &s->guide;
    for (int c = 0; c < known_count(s); c++) {
        guide_sums sums = {0};
        for (int64_t p = guide->offsets[c]; p < guide->offsets[c + 1]; p++) {
            double y = guide->entries[p].y;
            double w = value_at(extrapolated(s, PARNMF_W), guide->entries[p].row, c);
            sums.y += y;
            sums.y_squares += y * y;
            sums.cross += y * w;
            sums.log_term += s->loss->uses_log_term ? y * log(y / fmax(w, least_weight)) : 0;
        }
        guide->sums[c] = sums;
    }
    all_reduce(s->matrix->comm, guide->sums,
               known_count(s) * (int64_t)(sizeof(guide_sums) / sizeof(double)), MPI_DOUBLE,
               MPI_SUM);
}

/* g is y'w / w'w under the Frobenius loss, and sum(y) / sum(w) under KL. */
static double best_multiple(const nmf_solver *s, int c) {
    bool squared = s->loss->uses_gram;
    double size = (squared ? reported_squares(s, PARNMF_W) : reported_sums(s, PARNMF_W))[c];
    return size > 0 ? (squared ? s->guide.sums[c].cross : s->guide.sums[c].y) / size : 0;
}

double guide_value(const nmf_solver *s) {
    if (!s->guide.offsets)
        return 0;
    measure(s);
    double value = 0;
    for (int c = fixed_count(s); c < known_count(s); c++) {
        guide_sums sums = s->guide.sums[c];
        double g = best_multiple(s, c);
        if (s->loss->uses_gram)
            value += (sums.y_squares - g * sums.cross) / 2;
        else if (g > 0)
            value += sums.log_term - sums.y * log(g);
    }
    return value;
}

/* The column adds g y to a row's product and g^2 to the Gram matrix's diagonal; or under KL, y / w
 * to the product and g to the component's sum. */
void guide_row_problem(nmf_solver *s) {
    const seed_guide *guide = &s->guide;
    const dist_factor *products = &s->stored_products;
    bool squared = s->loss->uses_gram;
    if (!s->loss->stores_products)
        dist_multiply(extrapolated(s, PARNMF_H), NULL, products);
    measure(s);
    for (int c = fixed_count(s); c < known_count(s); c++) {
        double g = best_multiple(s, c);
        s->quadratic[c] += squared ? g * g : 0;
        s->linear[c] += squared ? 0 : g;
        for (int64_t p = guide->offsets[c]; p < guide->offsets[c + 1]; p++) {
            guide_entry entry = guide->entries[p];
            double w = value_at(extrapolated(s, PARNMF_W), entry.row, c);
            double product = value_at(products, entry.row, c) +
                             (squared ? g * entry.y : entry.y / fmax(w, least_weight));
            s->workspace.kernels->narrow(&product, 1, 1, cell_of(products, entry.row, c));
        }
    }
}
