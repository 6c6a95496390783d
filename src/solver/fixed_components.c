#include "solver/fixed_components.h"

#include "base/memory.h"
#include "base/row_penalty.h"
#include "comm/collective.h"
#include "comm/cores.h"
#include "comm/row_transfer.h"
#include "dist/layout_statistics.h"
#include "solver/caller_input.h"

#include <math.h>
#include <omp.h>
#include <string.h>

void *fixed_components_scratch(const fixed_components *f) {
    return f->scratch + (size_t)omp_get_thread_num() * f->kernels->scratch_bytes(f->stride);
}

void fixed_components_sum_gram(const fixed_components *f, double *gram) {
    for (int64_t i = 1; i < f->k; i++)
        memmove(gram + i * f->k, gram + i * f->stride, (size_t)f->k * sizeof *gram);
    all_reduce(f->comm, gram, (int64_t)f->k * f->k, MPI_DOUBLE, MPI_SUM);
}

static bool check_coefficients(const char *name, const double *values, int64_t count,
                               parnmf_error *error) {
    for (int64_t i = 0; values && i < count; i++)
        if (!(values[i] >= 0 && values[i] < HUGE_VAL))
            return fail(error, PARNMF_BAD_INPUT, "the model's %s holds the value %g", name,
                        values[i]);
    return true;
}

static bool check_components(const row_block *x, const parnmf_parts *components,
                             parnmf_error *error) {
    int64_t kind = 2 * (int64_t)components->k + components->loss;
    if (all_reduce_int64(x->comm, kind, MPI_MAX) != kind || (unsigned)components->loss > PARNMF_KL)
        record_failure(error, PARNMF_BAD_ARGUMENT, "the ranks must give one k and one known loss");
    if (components->k < 1 || components->k > PARNMF_MAX_K || x->cols > INT32_MAX)
        record_failure(error, PARNMF_BAD_ARGUMENT, "a model cannot have k = %d and %lld columns",
                       components->k, (long long)x->cols);
    return check_slabs(x->comm, &components->h, "H", x->cols, error) &&
           check_coefficients("penalty", components->linear, components->k, error) &&
           check_coefficients("penalty", components->quadratic, components->k, error) &&
           check_coefficients("prior", components->prior, prior_size(components->k), error);
}

static void allocate_components(fixed_components *f, parnmf_precision precision,
                                parnmf_error *error) {
    f->kernels = kernels_select(precision, f->k, error);
    if (!f->kernels)
        return;
    f->stride = kernels_stride(f->kernels, f->k);
    f->row_bytes = (size_t)f->stride * real_size(precision);
    f->component_sums = allocate_zeroed(f->k, sizeof(double), error);
    f->component_scales = allocate(f->k, sizeof(double), error);
    f->gram = allocate_zeroed((int64_t)f->stride * f->stride, sizeof(double), error);
    f->scratch = allocate(f->threads, f->kernels->scratch_bytes(f->stride), error);
}

/* Returns false if any value is negative or not finite, which spoils its sum. */
static bool sum_columns(const double *values, int k, range columns, double *sums) {
    for (int64_t j = columns.first; j < range_end(columns); j++)
#pragma omp simd
        for (int c = 0; c < k; c++)
            sums[c] += values[j * k + c] < 0 ? (double)NAN : values[j * k + c];
    bool sound = true;
    for (int c = 0; c < k; c++)
        sound &= isfinite(sums[c]);
    return sound;
}

static bool size_up_components(const fixed_components *f, parnmf_error *error) {
    const parnmf_slab *h = &f->components->h;
    bool sound = true;
#pragma omp parallel for num_threads(f->threads) ordered schedule(static, 1)
    for (int share = 0; share < f->threads; share++) {
        double *sums = memset(fixed_components_scratch(f), 0, (size_t)f->k * sizeof *sums);
        bool fine = sum_columns(h->values, f->k, even_share(h->count, f->threads, share), sums);
#pragma omp ordered
        for (int c = 0; c < f->k; c++) {
            f->component_sums[c] += sums[c];
            sound &= fine;
        }
    }
    if (!sound)
        check_coefficients("H", h->values, h->count * f->k, error);
    all_reduce(f->comm, f->component_sums, f->k, MPI_DOUBLE, MPI_SUM);
    for (int c = 0; c < f->k; c++) {
        f->component_scales[c] =
            f->component_sums[c] > 0 ? 1 / unit_for(f->component_sums[c] * M_SQRT2) : 1;
        f->component_sums[c] *= f->component_scales[c];
    }
    return agree(f->comm, error);
}

/* This rank's slab of H as the kernels want it, and the whole Gram matrix. */
static char *narrow_slab(const fixed_components *f, parnmf_error *error) {
    const parnmf_slab *h = &f->components->h;
    int64_t square = (int64_t)f->stride * f->stride;
    char *slab = allocate(h->count, f->row_bytes, error);
    SCOPED double *grams = allocate_zeroed(f->threads * square, sizeof *grams, error);
    if (!agree(f->comm, error)) {
        free(slab);
        return NULL;
    }
#pragma omp parallel for num_threads(f->threads)
    for (int share = 0; share < f->threads; share++) {
        range own = even_share(h->count, f->threads, share);
        double *row = memset(fixed_components_scratch(f), 0, (size_t)f->stride * sizeof *row);
        for (int64_t j = own.first; j < range_end(own); j++) {
            for (int c = 0; c < f->k; c++)
                row[c] = h->values[j * f->k + c] * f->component_scales[c];
            f->kernels->narrow(row, f->stride, 1, slab + (size_t)j * f->row_bytes);
        }
        f->kernels->gram(slab, f->stride, own, true, grams + share * square, row);
    }
    for (int64_t i = square; i < f->threads * square; i++)
        grams[i % square] += grams[i];
    fixed_components_sum_gram(f, grams);
    for (int64_t i = 0; i < f->k; i++)
        for (int64_t j = 0; j <= i; j++)
            f->gram[i * f->stride + j] = f->gram[j * f->stride + i] = grams[i * f->k + j];
    return slab;
}

/* Labels the touched columns in order, and lists them. Rows that are not held may touch any. */
static int64_t list_touched(const fixed_components *f, csr x, int64_t *touched) {
    for (int64_t p = 0; x.offsets && p < csr_entries(&x); p++)
        f->labels[csr_column(&x, p)] = 1;
    int32_t count = 0;
    for (int64_t j = 0; j < x.cols; j++)
        if (f->labels[j] || !x.offsets)
            touched[f->labels[j] = count++] = j;
    return count;
}

typedef struct {
    const char *slab;
    char *touched;
    size_t row_bytes, used_bytes;
} h_rows;

static void pack_row(const void *context, int64_t position, void *message) {
    const h_rows *h = context;
    memcpy(message, h->slab + (size_t)position * h->row_bytes, h->used_bytes);
}

static void unpack_row(const void *context, int64_t position, void *message) {
    const h_rows *h = context;
    memcpy(h->touched + (size_t)position * h->row_bytes, message, h->used_bytes);
}

static bool fetch_touched(fixed_components *f, const csr *x, const char *slab,
                          parnmf_error *error) {
    SCOPED int64_t *touched = allocate(x->cols, sizeof *touched, error);
    f->labels = allocate_zeroed(x->cols, sizeof *f->labels, error);
    int64_t count = touched && f->labels ? list_touched(f, *x, touched) : 0;
    f->rows = allocate_zeroed(count, f->row_bytes, error);
    h_rows rows = {slab, f->rows, f->row_bytes, (size_t)f->k * real_size(f->kernels->precision)};
    row_transfer transfer = {.comm = f->comm,
                             .threads = f->threads,
                             .slab = {f->components->h.first, f->components->h.count},
                             .list = touched,
                             .listed = count,
                             .row_bytes = rows.used_bytes,
                             .pack = pack_row,
                             .unpack = unpack_row,
                             .context = &rows};
    return transfer_rows(&transfer, SLABS_TO_LISTS, error);
}

static bool fetch_components(fixed_components *f, const csr *x, parnmf_error *error) {
    f->rows = narrow_slab(f, error);
    if (f->rows && comm_size(f->comm) > 1) {
        SCOPED char *slab = f->rows;
        f->rows = NULL;
        return fetch_touched(f, x, slab, error);
    }
    return f->rows != NULL;
}

bool fixed_components_fetch(fixed_components *f, const row_block *x, const parnmf_parts *components,
                            const parnmf_options *options, parnmf_error *error) {
    *f = (fixed_components){x->comm, components, .k = components->k,
                            .threads = thread_share(x->comm, options->threads)};
    if (check_components(x, components, error))
        allocate_components(f, options->precision, error);
    return agree(x->comm, error) && size_up_components(f, error) &&
           fetch_components(f, &x->local, error);
}

void fixed_components_free(fixed_components *f) {
    free(f->component_sums);
    free(f->gram);
    free(f->component_scales);
    free(f->labels);
    free(f->rows);
    free(f->scratch);
}
