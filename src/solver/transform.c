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
#include <omp.h>

enum { BATCH_ROWS = 384 };

/* Sums over rows, in units of the largest row or its square. W's Gram matrix follows them. */
enum { X_SUM, X_SQUARES, Y_SUM, CROSS, LOG_TERM, LISTED_Y_SUM, LISTED_Y_SQUARES, GRAM = 16 };

struct transformer {
    fixed_components h;
    const loss_operations *loss;
    packed_rows x;       /* each row in units of its own */
    double *row_units;   /* so that no row's size can push another out of range */
    double largest_unit; /* so far */
    double steps_to_go;
    parnmf_missing missing; /* if set, the rows are solved by Newton steps */
    double typical_value;   /* of a row that the prior alone decides */
    solve_job job;
    int64_t unconverged;
    char *coefficients;
    char *solutions; /* a batch for each thread */
    double *sums;    /* sum_count for each thread */
    int64_t sum_count;
};

void transformer_destroy(transformer **t) {
    if (!*t)
        return;
    fixed_components_free(&(*t)->h);
    free((*t)->coefficients);
    free((*t)->solutions);
    free((*t)->sums);
    release(t);
}

/* Restates the sums in a unit that is no smaller. */
static void raise_unit(transformer *t, double unit) {
    double ratio = t->largest_unit / unit;
    for (int64_t i = 0; ratio < 1 && i < t->h.threads * t->sum_count; i++) {
        int64_t which = i % t->sum_count;
        bool linear =
            which == X_SUM || which == Y_SUM || which == LOG_TERM || which == LISTED_Y_SUM;
        t->sums[i] *= linear ? ratio : ratio * ratio;
    }
    t->largest_unit = unit;
}

static void pack_rows(transformer *t, csr x) {
    const packed_rows packed = t->x;
    double largest_unit = t->largest_unit;
#pragma omp parallel for num_threads(t->h.threads) schedule(dynamic, BATCH_ROWS)                   \
    firstprivate(x, packed) reduction(max                                                          \
                                      : largest_unit)
    for (int64_t row = 0; row < x.rows; row++) {
        int64_t first = x.offsets[row], end = x.offsets[row + 1];
        double largest = t->typical_value;
        for (int64_t p = first; p < end; p++)
            largest = csr_value(&x, p) > largest ? csr_value(&x, p) : largest;
        double unit = t->row_units[row] = unit_for(largest), scale = 1 / unit;
        largest_unit = fmax(largest_unit, unit);
        for (int64_t p = first; p < end; p++)
            packed_set(&packed, p, (uint32_t)t->h.labels[csr_column(&x, p)],
                       csr_value(&x, p) * scale);
    }
    raise_unit(t, largest_unit);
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

/* `w` is the row's weights in its own units. Its solution is left in the common ones. */
static void measure_row(const transformer *t, const solve_job *job, int64_t row, const double *w,
                        double *sums) {
    const fixed_components *h = &t->h;
    product_job product = job->product;
    product.moving = job->solutions;
    product.with_loss = t->loss->uses_log_term;
    entry_sums entries =
        h->kernels->measure(&product, (range){row, 1}, fixed_components_scratch(h));
    double unit = job->row_units[row] / t->largest_unit, x_sum = 0, x_squares = 0, y_sum = 0;
    for (int64_t p = product.x->offsets[row]; p < product.x->offsets[row + 1]; p++) {
        x_sum += packed_value(product.x, p);
        x_squares += packed_value(product.x, p) * packed_value(product.x, p);
    }
    for (int c = 0; c < h->k; c++)
        y_sum += w[c] * h->component_sums[c];
    sums[X_SUM] += x_sum * unit;
    sums[X_SQUARES] += x_squares * unit * unit;
    sums[Y_SUM] += y_sum * unit;
    sums[CROSS] += entries.cross * unit * unit;
    sums[LOG_TERM] += entries.log_term * unit;
    sums[LISTED_Y_SUM] += entries.y_sum * unit;
    sums[LISTED_Y_SQUARES] += entries.y_squares * unit * unit;
    h->kernels->narrow(w, h->k, unit, (char *)job->solutions + (size_t)row * h->row_bytes);
}

/* Returns how many rows did not converge. */
static int64_t solve_batch(const transformer *t, solve_job job, range rows, double *w,
                           bool measures) {
    const fixed_components *h = &t->h;
    int thread = omp_get_thread_num();
    double *sums = t->sums + thread * t->sum_count;
    packed_rows batch = {t->x.precision, rows.count, t->x.offsets + rows.first, t->x.entries};
    range all = {0, rows.count};
    job.product.x = &batch;
    job.row_units = t->row_units + rows.first;
    job.solutions = t->solutions + (size_t)thread * BATCH_ROWS * h->row_bytes;
    int64_t unconverged = h->kernels->solve(&job, all, fixed_components_scratch(h));
    for (int64_t i = 0; i < rows.count; i++) {
        double *row = w + (rows.first + i) * h->k, unit = job.row_units[i];
        h->kernels->widen((char *)job.solutions + (size_t)i * h->row_bytes, h->k, 1, row);
        if (measures)
            measure_row(t, &job, i, row, sums);
        for (int c = 0; c < h->k; c++)
            row[c] *= unit * h->component_scales[c];
    }
    if (measures)
        h->kernels->gram(job.solutions, h->stride, all, true, sums + GRAM,
                         fixed_components_scratch(h));
    return unconverged;
}

transform_summary transformer_summarize(transformer *t) {
    const fixed_components *h = &t->h;
    raise_unit(t, all_reduce_double(h->comm, t->largest_unit, MPI_MAX));
    double *sums = t->sums, unit = t->largest_unit;
    for (int64_t i = t->sum_count; i < h->threads * t->sum_count; i++)
        sums[i % t->sum_count] += sums[i];
    all_reduce(h->comm, sums, GRAM, MPI_DOUBLE, MPI_SUM);
    fixed_components_sum_gram(h, sums + GRAM);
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
        .unconverged_rows = all_reduce_int64(h->comm, t->unconverged, MPI_SUM)};
}

bool transformer_solve(transformer *t, const csr *rows, double *w, bool measures,
                       parnmf_error *error) {
    SCOPED double *row_units = t->row_units = allocate(rows->rows, sizeof *row_units, error);
    SCOPED_BY(packed_free) packed_rows packed = {0};
    if (!row_units ||
        !packed_allocate_like(&packed, t->h.kernels->precision, rows->rows, rows->offsets, error))
        return false;
    t->x = packed;
    pack_rows(t, *rows);
    int64_t unconverged = 0;
#pragma omp parallel for num_threads(t->h.threads) schedule(static, 1) reduction(+ : unconverged)
    for (int64_t first = 0; first < packed.rows; first += BATCH_ROWS)
        unconverged += solve_batch(
            t, t->job, (range){first, min64(BATCH_ROWS, packed.rows - first)}, w, measures);
    t->unconverged += unconverged;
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
    t->sums = allocate_zeroed(h->threads * t->sum_count, sizeof(double), error);
    t->coefficients = allocate_zeroed(h->stride + 3, h->row_bytes, error);
    t->solutions = allocate((int64_t)h->threads * BATCH_ROWS, h->row_bytes, error);
    if (!agree(x->comm, error))
        return false;
    t->largest_unit = unit_for(0);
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
