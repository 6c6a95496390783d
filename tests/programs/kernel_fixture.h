/* For check_kernels.c: inputs for a kernel table, plain arithmetic on them, and comparisons. */
#pragma once

#include "base/memory.h"
#include "base/random.h"
#include "kernels/kernels.h"
#include "sparse/packing.h"

#include <math.h>

enum { RECEIVED = 7 }; /* rows from other ranks */

static parnmf_error error;

/* One table's inputs. The kernels are given `part`, and must leave the other rows alone. */
typedef struct {
    const kernel_table *table;
    int k, stride;
    int64_t rows, cols;
    range part;
    packed_rows x, inbox;
    void *fixed, *received, *gram, *linear, *quadratic, *scratch;
} fixture;

static double draw(int stream, int64_t i, int64_t j) {
    return random_uniform(random_key(random_key((uint64_t)stream, i), j));
}

static double at(const fixture *f, const void *dense, int64_t row, int c) {
    int64_t i = row * f->stride + c;
    return f->table->precision == PARNMF_SINGLE ? (double)((const float *)dense)[i]
                                                : ((const double *)dense)[i];
}

static void put(const fixture *f, void *dense, int64_t row, int c, double value) {
    f->table->narrow(&value, 1, 1,
                     (char *)dense + (size_t)(row * f->stride + c) * real_size(f->x.precision));
}

/* Positive, and mostly small, so that the components are far from parallel. */
static void *make_dense(const fixture *f, int64_t rows, int stream, double scale) {
    void *dense = allocate_zeroed(rows * f->stride, real_size(f->x.precision), &error);
    for (int64_t i = 0; i < rows; i++)
        for (int c = 0; c < f->k; c++) {
            double u = draw(stream, i, c);
            put(f, dense, i, c, scale * (0.01 + u * u * u * u));
        }
    return dense;
}

/* The same on every call with one stream, so that a copy can keep what a kernel overwrites. */
static void *make_moving(const fixture *f, int stream) {
    return make_dense(f, f->rows, stream, 1.0 / f->k);
}

/* Rows run from empty to full. */
static bool is_stored(int64_t i, int64_t j) {
    double density = (double)(i % 5) / 4;
    return draw(0, i, j) < density * density * density;
}

static packed_rows make_sparse(parnmf_precision precision, int64_t rows, int64_t cols) {
    packed_rows x;
    packed_begin(&x, precision, rows, &error);
    for (int64_t i = 0; i < rows * cols; i++)
        x.offsets[i / cols] += is_stored(i / cols, i % cols);
    packed_allocate_entries(&x, &error);
    for (int64_t i = 0, p = 0; i < rows * cols; i++)
        if (is_stored(i / cols, i % cols))
            packed_set(&x, p++, (uint32_t)(i % cols), 0.1 + draw(1, i / cols, i % cols));
    return x;
}

static double column_product(const fixture *f, const void *dense, range rows, int c, int d) {
    double sum = 0;
    for (int64_t i = rows.first; i < range_end(rows); i++)
        sum += at(f, dense, i, c) * at(f, dense, i, d);
    return sum;
}

static fixture make_fixture(const kernel_table *table, int k, int64_t rows, int64_t cols) {
    fixture f = {table, k, kernels_stride(table, k), rows, cols, {1, rows - 2}};
    f.x = make_sparse(table->precision, rows, cols);
    f.inbox = make_sparse(table->precision, rows, RECEIVED);
    f.fixed = make_dense(&f, cols, 2, 1);
    f.received = make_dense(&f, RECEIVED, 3, 1);
    f.linear = make_dense(&f, 1, 4, 1);
    f.quadratic = make_dense(&f, 1, 5, 1);
    f.gram = allocate_zeroed((int64_t)f.stride * f.stride, real_size(table->precision), &error);
    for (int c = 0; c < k; c++)
        for (int d = 0; d < k; d++)
            put(&f, f.gram, c, d, column_product(&f, f.fixed, (range){0, min64(cols, 200)}, c, d));
    f.scratch = allocate(1, table->scratch_bytes(f.stride), &error);
    return f;
}

static void fixture_free(fixture *f) {
    packed_free(&f->x);
    packed_free(&f->inbox);
    void *arrays[] = {f->fixed, f->received, f->gram, f->linear, f->quadratic, f->scratch};
    for (int i = 0; i < LENGTH_OF(arrays); i++)
        free(arrays[i]);
}

/* `size` is that of the terms behind the number, which its rounding error follows. */
static void expect(const fixture *f, const char *what, double found, double wanted, double size) {
    double roundings = 16 + 2 * sqrt((double)(f->cols + f->rows));
    if (!(fabs(found - wanted) <= roundings * precision_epsilon(f->x.precision) * size))
        record_failure(&error, PARNMF_NUMERICAL_ERROR,
                       "%s in %s precision, k = %d, %lld x %lld: %s is %.17g, not %.17g",
                       f->table->name, f->x.precision == PARNMF_SINGLE ? "single" : "double", f->k,
                       (long long)f->rows, (long long)f->cols, what, found, wanted);
}

/* Without `sizes`, each number is its own. The padding must be zero. */
static void expect_row(const fixture *f, const char *what, const void *dense, int64_t row,
                       const double *wanted, const double *sizes) {
    for (int c = 0; c < f->stride; c++)
        expect(f, what, at(f, dense, row, c), c < f->k ? wanted[c] : 0,
               c < f->k ? (sizes ? sizes : wanted)[c] : 0);
}

static void expect_others_kept(const fixture *f, const void *dense, const void *before) {
    for (int c = 0; c < f->stride; c++) {
        expect(f, "the row before the range", at(f, dense, 0, c), at(f, before, 0, c), 0);
        expect(f, "the row after the range", at(f, dense, f->rows - 1, c),
               at(f, before, f->rows - 1, c), 0);
    }
}

static void read_row(const fixture *f, const void *dense, int64_t row, double *values) {
    for (int c = 0; c < f->k; c++)
        values[c] = at(f, dense, row, c);
}

static double dot(const fixture *f, const double *values, const void *dense, int64_t row) {
    double sum = 0;
    for (int c = 0; c < f->k; c++)
        sum += values[c] * at(f, dense, row, c);
    return sum;
}

/* Adds a row of x times `fixed` to `product`; with the row's `weights`, the KL product. */
static void add_product(const fixture *f, const packed_rows *x, int64_t row, const void *fixed,
                        const double *weights, double *product) {
    for (int64_t p = x->offsets[row]; p < x->offsets[row + 1]; p++) {
        int64_t j = packed_index(x, p);
        double value = packed_value(x, p) / (weights ? dot(f, weights, fixed, j) : 1);
        for (int c = 0; c < f->k; c++)
            product[c] += value * at(f, fixed, j, c);
    }
}
