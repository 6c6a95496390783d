/* Rows stay where they are. Once a rank has the columns of H that its rows touch, it sends nothing
 * but the summary. */
#include "solver/transform.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "dist/layout_statistics.h"
#include "solver/conditioning.h"
#include "solver/fixed_components.h"
#include "solver/loss.h"
#include "sparse/packing.h"
#include "sparse/row_scan.h"

#include <math.h>

enum { BATCH_ROWS = 384 };

/* Sums over rows, in units of the largest row or its square. W's Gram matrix follows them. */
enum { X_SUM, X_SQUARES, Y_SUM, CROSS, LOG_TERM, LISTED_Y_SUM, LISTED_Y_SQUARES, GRAM = 16 };

/* What one thread needs for its batches of rows. A batch is packed just before it is solved, so it
 * is still in cache. */
typedef struct {
    void *entries; /* each row in units of its own, so that none pushes another out of range */
    int64_t capacity;
    int64_t offsets[BATCH_ROWS + 1];
    double row_units[BATCH_ROWS];
    char *solutions, *products;
    double *sums;
    double largest_unit; /* so far */
    int64_t unconverged;
} worker;

struct transformer {
    fixed_components h;
    const loss_operations *loss;
    double steps_to_go;
    parnmf_missing missing; /* if set, the rows are solved by Newton steps */
    double typical_value;   /* of a row that the prior alone decides */
    solve_job job;
    char *coefficients;
    worker *workers; /* one for each thread */
    int64_t sum_count;
};

void transformer_destroy(transformer **t) {
    if (!*t)
        return;
    for (worker *own = (*t)->workers; own && own < (*t)->workers + (*t)->h.threads; own++) {
        free(own->entries);
        free(own->solutions);
        free(own->products);
        free(own->sums);
    }
    fixed_components_free(&(*t)->h);
    free((*t)->coefficients);
    free((*t)->workers);
    release(t);
}

/* Restates the sums in this unit, if it is larger than theirs. */
static void raise_unit(const transformer *t, worker *own, double unit) {
    double ratio = own->largest_unit / unit;
    for (int64_t i = 0; ratio < 1 && i < t->sum_count; i++) {
        bool linear = i == X_SUM || i == Y_SUM || i == LOG_TERM || i == LISTED_Y_SUM;
        own->sums[i] *= linear ? ratio : ratio * ratio;
    }
    own->largest_unit = fmax(own->largest_unit, unit);
}

static packed_rows pack_batch(const transformer *t, worker *own, const csr x, range rows) {
    const packed_rows packed = {t->h.kernels->precision, rows.count, own->offsets, own->entries};
    const int32_t *labels = t->h.labels;
    int64_t skipped = x.offsets[rows.first];
    double largest_unit = 0;
    for (int64_t i = 0; i < rows.count; i++) {
        int64_t first = x.offsets[rows.first + i], end = x.offsets[rows.first + i + 1];
        double largest = t->typical_value;
#pragma omp simd reduction(max : largest)
        for (int64_t p = first; p < end; p++)
            largest = csr_value(&x, p) > largest ? csr_value(&x, p) : largest;
        double unit = own->row_units[i] = unit_for(largest), scale = 1 / unit;
        largest_unit = fmax(largest_unit, unit);
        for (int64_t p = first; p < end; p++)
            packed_set(&packed, p - skipped,
                       (uint32_t)(labels ? labels[csr_column(&x, p)] : csr_column(&x, p)),
                       csr_value(&x, p) * scale);
        own->offsets[i + 1] = end - skipped;
    }
    for (int i = 0; i < ENTRY_LOOKAHEAD; i++)
        packed_set(&packed, own->offsets[rows.count] + i, 0, 0);
    raise_unit(t, own, largest_unit);
    return packed;
}

/* One coefficient of the penalty has units: the linear one under a loss of degree 2, and otherwise
 * the quadratic one. It is passed as a pure number and a unit. */
static row_problem pose_problem(const transformer *t, double *unit) {
    const parnmf_parts *components = t->h.components;
    double *linear = (double *)t->h.scratch, *quadratic = linear + t->h.k, largest = 0;
    bool unlisted_are_zeros = t->missing != PARNMF_MISSING_ABSENT;
    double *with_units = t->loss->degree == 2 ? linear : quadratic;
    for (int c = 0; c < t->h.k; c++) {
        double scale = t->h.component_scales[c];
        linear[c] = (components->linear ? components->linear[c] * scale : 0) +
                    (t->loss->uses_gram || !unlisted_are_zeros ? 0 : t->h.component_sums[c]);
        quadratic[c] = components->quadratic ? components->quadratic[c] * scale * scale : 0;
        largest = fmax(largest, with_units[c]);
    }
    *unit = largest > 0 ? unit_for(largest) : 1;
    char *square = t->coefficients, *vectors = square + (size_t)t->h.stride * t->h.row_bytes;
    t->h.kernels->narrow(t->h.gram, (int64_t)t->h.stride * t->h.stride, 1, square);
    t->h.kernels->narrow(linear, t->h.k, with_units == linear ? 1 / *unit : 1, vectors);
    t->h.kernels->narrow(quadratic, t->h.k, with_units == linear ? 1 : 1 / *unit,
                         vectors + t->h.row_bytes);
    return (row_problem){.gram = t->loss->uses_gram && unlisted_are_zeros ? square : NULL,
                         .linear = vectors,
                         .quadratic = vectors + t->h.row_bytes,
                         .typical = vectors + 2 * t->h.row_bytes};
}

/* Collective. A column that the input lacks is all zeros in H, and no known cell. */
static int64_t count_used_columns(const fixed_components *h) {
    const parnmf_slab *slab = &h->components->h;
    int64_t count = 0;
    for (int64_t j = 0; j < slab->count; j++) {
        bool used = false;
        for (int c = 0; c < h->k; c++)
            used |= slab->values[j * h->k + c] > 0;
        count += used;
    }
    return all_reduce_int64(h->comm, count, MPI_SUM);
}

/* The prior stays in the units of X, for which Newton steps have the room: they work in double. */
static void pose_prior(transformer *t, const double *prior, int64_t cols) {
    row_problem *problem = &t->job.problem;
    double *typical = (double *)problem->typical;
    for (int c = 0; c < t->h.k; c++) {
        typical[c] = prior[c] / t->h.component_scales[c];
        t->typical_value += typical[c] * t->h.component_sums[c] / (double)cols;
    }
    problem->pull = prior[t->h.k];
    problem->pull_per_cell = prior[t->h.k + 1];
    problem->size_per_value = prior[t->h.k + 2];
    problem->unlisted_cells = t->missing == PARNMF_MISSING_NAN ? count_used_columns(&t->h) : 0;
}

/* The solver's own product with H gives x'y without a second pass over H. Its rounding would show
 * only in the error of a row that is fitted closely. */
static entry_sums measure_entries(const transformer *t, const solve_job *job, int64_t row,
                                  const double *w, double x_squares) {
    const fixed_components *h = &t->h;
    if (t->loss->uses_gram && !t->missing) {
        double *products = fixed_components_scratch(h), cross = 0;
        h->kernels->widen((char *)job->products + (size_t)row * h->row_bytes, h->k, 1, products);
#pragma omp simd reduction(+ : cross)
        for (int c = 0; c < h->k; c++)
            cross += w[c] * products[c];
        if (cross < 0.9 * x_squares)
            return (entry_sums){.cross = cross};
    }
    product_job product = job->product;
    product.moving = job->solutions;
    product.with_loss = t->loss->uses_log_term;
    return h->kernels->measure(&product, (range){row, 1}, fixed_components_scratch(h));
}

/* `w` is the row's weights in its own units. Its solution is left in the common ones. */
static void measure_row(const transformer *t, const worker *own, const solve_job *job, int64_t row,
                        const double *w) {
    const fixed_components *h = &t->h;
    const packed_rows x = *job->product.x;
    double unit = own->row_units[row] / own->largest_unit, x_sum = 0, x_squares = 0, y_sum = 0;
#pragma omp simd reduction(+ : x_sum, x_squares)
    for (int64_t p = x.offsets[row]; p < x.offsets[row + 1]; p++) {
        x_sum += packed_value(&x, p);
        x_squares += packed_value(&x, p) * packed_value(&x, p);
    }
#pragma omp simd reduction(+ : y_sum)
    for (int c = 0; c < h->k; c++)
        y_sum += w[c] * h->component_sums[c];
    entry_sums entries = measure_entries(t, job, row, w, x_squares);
    double *sums = own->sums;
    sums[X_SUM] += x_sum * unit;
    sums[X_SQUARES] += x_squares * unit * unit;
    sums[Y_SUM] += y_sum * unit;
    sums[CROSS] += entries.cross * unit * unit;
    sums[LOG_TERM] += entries.log_term * unit;
    sums[LISTED_Y_SUM] += entries.y_sum * unit;
    sums[LISTED_Y_SQUARES] += entries.y_squares * unit * unit;
    h->kernels->narrow(w, h->k, unit, own->solutions + (size_t)row * h->row_bytes);
}

static void solve_batch(const transformer *t, worker *own, const csr *x, range rows, double *w,
                        bool measures) {
    const fixed_components *h = &t->h;
    packed_rows batch = pack_batch(t, own, *x, rows);
    range all = {0, rows.count};
    solve_job job = t->job;
    job.product.x = &batch;
    job.row_units = own->row_units;
    job.solutions = own->solutions;
    job.products = own->products;
    own->unconverged += h->kernels->solve(&job, all, fixed_components_scratch(h));
    for (int64_t i = 0; i < rows.count; i++) {
        double *row = w + (rows.first + i) * h->k, unit = job.row_units[i];
        h->kernels->widen(own->solutions + (size_t)i * h->row_bytes, h->k, 1, row);
        if (measures)
            measure_row(t, own, &job, i, row);
        for (int c = 0; c < h->k; c++)
            row[c] *= unit * h->component_scales[c];
    }
    if (measures)
        h->kernels->gram(job.solutions, h->stride, all, true, own->sums + GRAM,
                         fixed_components_scratch(h));
}

/* Adds the sums of all workers on all ranks to the first one's. */
static void gather_sums(const transformer *t) {
    const fixed_components *h = &t->h;
    worker *first = t->workers, *end = first + h->threads;
    double unit = 0;
    for (worker *own = first; own < end; own++)
        unit = fmax(unit, own->largest_unit);
    unit = all_reduce_double(h->comm, unit, MPI_MAX);
    raise_unit(t, first, unit);
    for (worker *own = first + 1; own < end; own++) {
        raise_unit(t, own, unit);
        for (int64_t i = 0; i < t->sum_count; i++)
            first->sums[i] += own->sums[i];
        first->unconverged += own->unconverged;
    }
    first->unconverged = all_reduce_int64(h->comm, first->unconverged, MPI_SUM);
    all_reduce(h->comm, first->sums, GRAM, MPI_DOUBLE, MPI_SUM);
    fixed_components_sum_gram(h, first->sums + GRAM);
}

transform_summary transformer_summarize(transformer *t) {
    const fixed_components *h = &t->h;
    gather_sums(t);
    double *sums = t->workers->sums, unit = t->workers->largest_unit;
    model_sums all = {.x_sum = sums[X_SUM],
                      .x_squares = sums[X_SQUARES],
                      .y_sum = sums[Y_SUM],
                      .y_squares = squares_from_grams(sums + GRAM, h->gram, h->k, h->stride),
                      .entries = {.cross = sums[CROSS],
                                  .log_term = sums[LOG_TERM],
                                  .y_sum = sums[LISTED_Y_SUM],
                                  .y_squares = sums[LISTED_Y_SQUARES]}};
    keep_known_cells(&all, t->missing);
    return (transform_summary){
        .loss = times_power(fmax(t->loss->from_sums(&all), 0), unit, t->loss->degree),
        .relative_error = all.x_squares > 0 ? sqrt(squared_error(&all) / all.x_squares) : 0,
        .norm = sqrt(all.x_squares) * unit,
        .unconverged_rows = t->workers->unconverged};
}

static range batch_at(const csr *rows, int64_t first) {
    return (range){first, min64(BATCH_ROWS, rows->rows - first)};
}

/* The workers take the batches by turns. */
bool transformer_solve(transformer *t, const csr *rows, double *w, bool measures,
                       parnmf_error *error) {
    int threads = t->h.threads;
    for (int64_t first = 0; first < rows->rows; first += BATCH_ROWS) {
        worker *own = &t->workers[first / BATCH_ROWS % threads];
        int64_t entries = rows->offsets[range_end(batch_at(rows, first))] - rows->offsets[first];
        if (!reserve(&own->entries, &own->capacity, entries + ENTRY_LOOKAHEAD,
                     entry_size(t->h.kernels->precision), error))
            return false;
    }
#pragma omp parallel for num_threads(threads)
    for (int64_t turn = 0; turn < threads; turn++)
        for (int64_t first = turn * BATCH_ROWS; first < rows->rows;
             first += (int64_t)threads * BATCH_ROWS)
            solve_batch(t, &t->workers[turn], rows, batch_at(rows, first), w, measures);
    return true;
}

void transformer_end_solving(transformer *t) {
    release(&t->h.rows);
}

double transform_default_tol(double model_error) {
    return parnmf_default_options().tol * fmin(1, fmax(100 * model_error, 1e-5));
}

static bool prepare(transformer *t, const row_block *x, const parnmf_parts *components,
                    const parnmf_options *options, parnmf_error *error) {
    if (!fixed_components_fetch(&t->h, x, components, options, error))
        return false;
    t->loss = loss_operations_for(components->loss);
    t->steps_to_go =
        t->loss->uses_gram && !t->missing ? steps_to_go(t->h.gram, t->h.k, t->h.stride, error) : 1;
    t->steps_to_go = all_reduce_double(x->comm, t->steps_to_go, MPI_MAX); /* CPUs may differ */
    return agree(x->comm, error);
}

/* A row can be solved only as far as its steps stand out from their rounding. */
static bool needs_double(const transformer *t, const parnmf_options *options) {
    double least_step = (t->loss->uses_gram ? 4 : 64) * precision_epsilon(PARNMF_SINGLE);
    return options->precision == PARNMF_SINGLE &&
           (t->missing || options->tol / t->steps_to_go < least_step);
}

static bool set_up(transformer *t, const row_block *x, const parnmf_parts *components,
                   const parnmf_options *options, parnmf_error *error) {
    /* Rows without a stored zero mean the same under NAN. */
    t->missing = components->prior && !x->local.missing ? PARNMF_MISSING_NAN : x->local.missing;
    if (!prepare(t, x, components, options, error))
        return false;
    if (needs_double(t, options)) {
        parnmf_options in_double = *options;
        in_double.precision = PARNMF_DOUBLE;
        fixed_components_free(&t->h);
        if (!prepare(t, x, components, &in_double, error))
            return false;
    }
    const fixed_components *h = &t->h;
    t->sum_count = GRAM + (int64_t)h->stride * h->stride;
    t->coefficients = allocate_zeroed(h->stride + 3, h->row_bytes, error);
    t->workers = allocate_zeroed(h->threads, sizeof *t->workers, error);
    for (worker *own = t->workers; own && own < t->workers + h->threads; own++) {
        own->sums = allocate_zeroed(t->sum_count, sizeof(double), error);
        own->solutions = allocate(BATCH_ROWS, h->row_bytes, error);
        own->products = allocate(BATCH_ROWS, h->row_bytes, error);
        own->largest_unit = unit_for(0);
    }
    if (!agree(x->comm, error))
        return false;
    t->job = (solve_job){.product = {h->k, h->stride, .fixed = h->rows, .missing = t->missing},
                         .loss = components->loss,
                         .tol = options->tol / t->steps_to_go,
                         .max_iter = (int)max64(options->max_iter, 1)};
    t->job.problem = pose_problem(t, &t->job.penalty_unit);
    if (components->prior)
        pose_prior(t, components->prior, x->cols);
    return true;
}

transformer *transformer_create(const row_block *x, const parnmf_parts *components,
                                const parnmf_options *options, parnmf_error *error) {
    transformer *t = allocate_zeroed(1, sizeof *t, error);
    if (!agree(x->comm, error) || !set_up(t, x, components, options, error))
        transformer_destroy(&t);
    return t;
}

bool transform_rows(const row_block *x, const parnmf_parts *components,
                    const parnmf_options *options, double *w, transform_summary *summary,
                    parnmf_error *error) {
    SCOPED_BY(transformer_destroy)
    transformer *t = transformer_create(x, components, options, error);
    SCOPED_BY(row_scan_close) row_scan scan = row_scan_open(x, 0);
    while (row_scan_next(&scan, error))
        transformer_solve(t, &scan.rows, w + (scan.first - x->first_row) * components->k,
                          summary != NULL, error);
    if (!agree(x->comm, error))
        return false;
    if (summary)
        *summary = transformer_summarize(t);
    return true;
}
