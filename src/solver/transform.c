/* Rows stay where they are. Each rank fetches the columns of H that its rows touch, and from then
 * on sends nothing. */
#include "solver/transform.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "comm/cores.h"
#include "dist/survey.h"
#include "kernels/kernels.h"
#include "solver/caller_input.h"
#include "sparse/packing.h"

#include <math.h>
#include <omp.h>
#include <string.h>

enum { BATCH_ROWS = 384 };

typedef struct {
    MPI_Comm comm;
    const parnmf_parts *parts;
    const kernel_table *kernels;
    int k, stride, threads;
    size_t row_bytes;
    double *part_sums, *gram; /* of H, each part times its scale */
    double *part_scales;      /* powers of two, all 1 for a stored model */
    int32_t *labels;          /* for each column, its row of `fixed`, if an entry has it */
    char *fixed;
    packed_rows x;     /* each row in units of its own */
    double *row_units; /* so that no row's size can push another out of range */
    double largest_unit;
    char *coefficients;
    char *scratch, *solutions; /* for each thread */
} transformer;

static void transformer_free(transformer *t) {
    free(t->part_sums);
    free(t->gram);
    free(t->part_scales);
    free(t->labels);
    free(t->fixed);
    packed_free(&t->x);
    free(t->row_units);
    free(t->coefficients);
    free(t->scratch);
    free(t->solutions);
}

static void *thread_scratch(const transformer *t) {
    return t->scratch + (size_t)omp_get_thread_num() * t->kernels->scratch_bytes(t->stride);
}

static bool check_coefficients(const char *name, const double *values, int64_t count,
                               parnmf_error *error) {
    for (int64_t i = 0; values && i < count; i++)
        if (!(values[i] >= 0 && values[i] < HUGE_VAL))
            return fail(error, PARNMF_BAD_INPUT, "the model's %s holds the value %g", name,
                        values[i]);
    return true;
}

static bool check_parts(const row_block *x, const parnmf_parts *parts, parnmf_error *error) {
    if (parts->k < 1 || parts->k > PARNMF_MAX_K || x->cols > INT32_MAX)
        record_failure(error, PARNMF_BAD_ARGUMENT, "a model cannot have k = %d and %lld columns",
                       parts->k, (long long)x->cols);
    return check_slabs(x->comm, &parts->h, "H", x->cols, error) &&
           check_coefficients("H", parts->h.values, parts->h.count * parts->k, error) &&
           check_coefficients("penalty", parts->linear, parts->k, error) &&
           check_coefficients("penalty", parts->quadratic, parts->k, error);
}

static bool prepare(transformer *t, const row_block *x, parnmf_precision precision,
                    parnmf_error *error) {
    t->kernels = kernels_select(precision, t->k, error);
    if (!t->kernels)
        return false;
    t->stride = kernels_stride(t->kernels, t->k);
    t->row_bytes = (size_t)t->stride * real_size(precision);
    t->part_sums = allocate_zeroed(t->k, sizeof(double), error);
    t->part_scales = allocate(t->k, sizeof(double), error);
    t->gram = allocate_zeroed((int64_t)t->stride * t->stride, sizeof(double), error);
    t->labels = allocate_zeroed(x->cols, sizeof(int32_t), error);
    t->row_units = allocate(x->local.rows, sizeof(double), error);
    t->coefficients = allocate_zeroed(t->stride + 2, t->row_bytes, error);
    t->scratch = allocate(t->threads, t->kernels->scratch_bytes(t->stride), error);
    t->solutions = allocate((int64_t)t->threads * BATCH_ROWS, t->row_bytes, error);
    if (!packed_begin(&t->x, precision, x->local.rows, error))
        return false;
    for (int64_t row = 0; row < t->x.rows; row++)
        t->x.offsets[row] = x->local.offsets[row + 1] - x->local.offsets[row];
    return packed_allocate_entries(&t->x, error) && !failed(error);
}

static void size_up_parts(const transformer *t) {
    const parnmf_slab *h = &t->parts->h;
    for (int64_t j = 0; j < h->count; j++)
        for (int c = 0; c < t->k; c++)
            t->part_sums[c] += h->values[j * t->k + c];
    all_reduce(t->comm, t->part_sums, t->k, MPI_DOUBLE, MPI_SUM);
    for (int c = 0; c < t->k; c++) {
        t->part_scales[c] = t->part_sums[c] > 0 ? 1 / unit_for(t->part_sums[c] * M_SQRT2) : 1;
        t->part_sums[c] *= t->part_scales[c];
    }
}

/* This rank's slab of H as the kernels want it, and the whole Gram matrix. */
static char *narrow_slab(const transformer *t, parnmf_error *error) {
    const parnmf_slab *h = &t->parts->h;
    int64_t square = (int64_t)t->stride * t->stride;
    char *slab = allocate(h->count, t->row_bytes, error);
    SCOPED double *grams = allocate_zeroed(t->threads * square, sizeof *grams, error);
    if (!agree(t->comm, error)) {
        free(slab);
        return NULL;
    }
#pragma omp parallel for num_threads(t->threads)
    for (int share = 0; share < t->threads; share++) {
        range own = even_share(h->count, t->threads, share);
        double *row = memset(thread_scratch(t), 0, (size_t)t->stride * sizeof *row);
        for (int64_t j = own.first; j < range_end(own); j++) {
            for (int c = 0; c < t->k; c++)
                row[c] = h->values[j * t->k + c] * t->part_scales[c];
            t->kernels->narrow(row, t->stride, 1, slab + (size_t)j * t->row_bytes);
        }
        t->kernels->gram(slab, t->stride, own, true, grams + share * square, row);
    }
    for (int64_t i = 0; i < t->threads * square; i++)
        t->gram[i % square] += grams[i];
    all_reduce(t->comm, t->gram, square, MPI_DOUBLE, MPI_SUM);
    for (int64_t i = 0; i < t->stride; i++)
        for (int64_t j = 0; j < i; j++)
            t->gram[j * t->stride + i] = t->gram[i * t->stride + j];
    return slab;
}

/* Labels the touched columns in order, and lists them. */
static int64_t list_touched(const transformer *t, csr x, int64_t *touched) {
    for (int64_t p = 0; p < csr_entries(&x); p++)
        t->labels[csr_column(&x, p)] = 1;
    int32_t count = 0;
    for (int64_t j = 0; j < x.cols; j++)
        if (t->labels[j])
            touched[t->labels[j] = count++] = j;
    return count;
}

static bool fetch_touched(transformer *t, const csr *x, const char *slab, parnmf_error *error) {
    int ranks = comm_size(t->comm);
    SCOPED int64_t *touched = allocate(x->cols, sizeof *touched, error);
    SCOPED int64_t *wanted = allocate(ranks + 1, sizeof *wanted, error);
    SCOPED int64_t *asked = allocate(ranks + 1, sizeof *asked, error);
    if (!agree(t->comm, error))
        return false;
    int64_t count = list_touched(t, *x, touched);
    MPI_Allgather(&t->parts->h.count, 1, MPI_INT64_T, wanted, 1, MPI_INT64_T, t->comm);
    sizes_to_offsets(wanted, ranks);
    for (int r = 0; r <= ranks; r++)
        wanted[r] = lower_bound(touched, count, wanted[r]);
    SCOPED int64_t *requests = deliver(t->comm, touched, wanted, asked, sizeof *touched, error);
    if (!requests)
        return false;
    SCOPED char *replies = allocate(asked[ranks], t->row_bytes, error);
    for (int64_t i = 0; replies && i < asked[ranks]; i++)
        memcpy(replies + (size_t)i * t->row_bytes,
               slab + (size_t)(requests[i] - t->parts->h.first) * t->row_bytes, t->row_bytes);
    t->fixed = deliver(t->comm, replies, asked, wanted, t->row_bytes, error);
    return t->fixed != NULL;
}

static bool fetch_parts(transformer *t, const csr *x, parnmf_error *error) {
    size_up_parts(t);
    t->fixed = narrow_slab(t, error);
    if (t->fixed && comm_size(t->comm) > 1) {
        SCOPED char *slab = t->fixed;
        t->fixed = NULL;
        return fetch_touched(t, x, slab, error);
    }
    for (int32_t j = 0; j < x->cols; j++)
        t->labels[j] = j;
    return t->fixed != NULL;
}

static void pack_rows(transformer *t, csr x) {
    const packed_rows packed = t->x;
    double largest_unit = unit_for(0);
#pragma omp parallel for num_threads(t->threads) schedule(dynamic, BATCH_ROWS)                     \
    firstprivate(x, packed) reduction(max                                                          \
                                      : largest_unit)
    for (int64_t row = 0; row < x.rows; row++) {
        int64_t first = x.offsets[row], end = x.offsets[row + 1];
        double largest = 0;
        for (int64_t p = first; p < end; p++)
            largest = csr_value(&x, p) > largest ? csr_value(&x, p) : largest;
        double unit = t->row_units[row] = unit_for(largest), scale = 1 / unit;
        largest_unit = fmax(largest_unit, unit);
        for (int64_t p = first; p < end; p++)
            packed_set(&packed, p, (uint32_t)t->labels[csr_column(&x, p)],
                       csr_value(&x, p) * scale);
    }
    t->largest_unit = all_reduce_double(t->comm, largest_unit, MPI_MAX);
}

/* One coefficient of the penalty has units: the linear one under the Frobenius loss, and the
 * quadratic one under KL. It is passed as a pure number and a unit. */
static row_problem pose_problem(const transformer *t, double *unit) {
    const parnmf_parts *parts = t->parts;
    bool kl = parts->loss == PARNMF_KL;
    double *linear = (double *)t->scratch, *quadratic = linear + t->k, largest = 0;
    double *with_units = kl ? quadratic : linear;
    for (int c = 0; c < t->k; c++) {
        double scale = t->part_scales[c];
        linear[c] = (parts->linear ? parts->linear[c] * scale : 0) + (kl ? t->part_sums[c] : 0);
        quadratic[c] = parts->quadratic ? parts->quadratic[c] * scale * scale : 0;
        largest = fmax(largest, with_units[c]);
    }
    *unit = largest > 0 ? unit_for(largest) : 1;
    char *square = t->coefficients, *vectors = square + (size_t)t->stride * t->row_bytes;
    t->kernels->narrow(t->gram, (int64_t)t->stride * t->stride, 1, square);
    t->kernels->narrow(linear, t->k, kl ? 1 : 1 / *unit, vectors);
    t->kernels->narrow(quadratic, t->k, kl ? 1 / *unit : 1, vectors + t->row_bytes);
    return (row_problem){square, vectors, vectors + t->row_bytes};
}

/* Sums over rows, in units of the largest row, or its square. */
enum { SQUARES, SQUARED_ERROR, DIVERGENCE, ROW_SUMS };

/* `w` is the row's weights, in its own units. Most are zero. */
static void measure_row(const transformer *t, const solve_job *job, int64_t row, const double *w,
                        double unit, double *sums) {
    product_job product = job->product;
    product.moving = job->solutions;
    product.with_loss = job->loss == PARNMF_KL;
    entry_sums entries = t->kernels->measure(&product, (range){row, 1}, thread_scratch(t));
    double squares = 0, model_squares = 0, excess = 0;
    for (int64_t p = product.x->offsets[row]; p < product.x->offsets[row + 1]; p++) {
        squares += packed_value(product.x, p) * packed_value(product.x, p);
        excess -= packed_value(product.x, p);
    }
    for (int64_t c = 0; c < t->k; c++) {
        if (w[c] == 0)
            continue;
        double pull = t->gram[c * t->stride + c] * w[c] / 2;
#pragma omp simd reduction(+ : pull)
        for (int64_t j = 0; j < c; j++)
            pull += t->gram[c * t->stride + j] * w[j];
        model_squares += 2 * w[c] * pull;
        excess += w[c] * t->part_sums[c];
    }
    sums[SQUARES] += squares * unit * unit;
    sums[SQUARED_ERROR] += (squares - 2 * entries.cross + model_squares) * unit * unit;
    sums[DIVERGENCE] += (entries.log_term + excess) * unit;
}

/* Returns how many rows did not converge. Adds to `sums`, unless that is NULL. */
static int64_t solve_batch(const transformer *t, solve_job job, range rows, double *w,
                           double *sums) {
    packed_rows batch = {t->x.precision, rows.count, t->x.offsets + rows.first, t->x.entries};
    job.product.x = &batch;
    job.row_units = t->row_units + rows.first;
    job.solutions = t->solutions + (size_t)omp_get_thread_num() * BATCH_ROWS * t->row_bytes;
    int64_t unconverged = t->kernels->solve(&job, (range){0, rows.count}, thread_scratch(t));
    for (int64_t i = 0; i < rows.count; i++) {
        double *row = w + (rows.first + i) * t->k;
        t->kernels->widen((char *)job.solutions + (size_t)i * t->row_bytes, t->k, 1, row);
        if (sums)
            measure_row(t, &job, i, row, job.row_units[i] / t->largest_unit, sums);
        for (int c = 0; c < t->k; c++)
            row[c] *= job.row_units[i] * t->part_scales[c];
    }
    return unconverged;
}

static void summarize(const transformer *t, double *sums, transform_summary *summary) {
    all_reduce(t->comm, sums, ROW_SUMS, MPI_DOUBLE, MPI_SUM);
    double squared_error = fmax(sums[SQUARED_ERROR], 0), unit = t->largest_unit;
    bool kl = t->parts->loss == PARNMF_KL;
    summary->loss = (kl ? fmax(sums[DIVERGENCE], 0) : squared_error / 2 * unit) * unit;
    summary->relative_error = sums[SQUARES] > 0 ? sqrt(squared_error / sums[SQUARES]) : 0;
}

static void solve_rows(const transformer *t, const parnmf_options *options, double *w,
                       transform_summary *summary) {
    solve_job job = {.product = {t->k, t->stride, .fixed = t->fixed},
                     .loss = t->parts->loss,
                     .tol = options->tol,
                     .max_iter = (int)max64(options->max_iter, 1)};
    job.problem = pose_problem(t, &job.penalty_unit);
    int64_t unconverged = 0;
    double sums[ROW_SUMS] = {0};
#pragma omp parallel for num_threads(t->threads) schedule(static, 1) reduction(+ : unconverged, sums)
    for (int64_t first = 0; first < t->x.rows; first += BATCH_ROWS)
        unconverged += solve_batch(t, job, (range){first, min64(BATCH_ROWS, t->x.rows - first)}, w,
                                   summary ? sums : NULL);
    if (summary) {
        summary->unconverged_rows = all_reduce_int64(t->comm, unconverged, MPI_SUM);
        summarize(t, sums, summary);
    }
}

bool transform_rows(const row_block *x, const parnmf_parts *parts, const parnmf_options *options,
                    double *w, transform_summary *summary, parnmf_error *error) {
    SCOPED_BY(transformer_free)
    transformer t = {x->comm, parts, .k = parts->k,
                     .threads = thread_share(x->comm, options->threads)};
    if (check_parts(x, parts, error))
        prepare(&t, x, options->precision, error);
    if (!agree(x->comm, error) || !fetch_parts(&t, &x->local, error))
        return false;
    pack_rows(&t, x->local);
    solve_rows(&t, options, w, summary);
    return true;
}
