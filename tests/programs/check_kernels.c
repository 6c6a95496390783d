/* Checks every kernel table that this CPU runs, and the wide ones emulated: products against
 * GraphBLAS, and the rest against the portable table in double precision, which the Python tests
 * check against numpy. Prints a line for each table. */
#include "base/memory.h"
#include "base/random.h"
#include "kernels/kernels.h"
#include "sparse/graphblas.h"
#include "sparse/packing.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 101, COLS = 300, MOST_K = 150 };

extern const kernel_table emulated256_single_kernels, emulated256_double_kernels,
    emulated512_single_kernels, emulated512_double_kernels;

static parnmf_error error;

static double draw(int stream, int64_t i, int64_t j) {
    return (double)(float)random_uniform(random_key(random_key((uint64_t)stream, i), j));
}

/* Rows run from empty to full. */
static double x_at(int64_t i, int64_t j) {
    double density = (double)(i % 5) / 4;
    return draw(0, i, j) < density * density * density ? draw(1, i, j) : 0;
}

static packed_rows make_x(parnmf_precision precision) {
    packed_rows x;
    packed_begin(&x, precision, ROWS, &error);
    for (int64_t i = 0; i < (int64_t)ROWS * COLS; i++)
        x.offsets[i / COLS] += x_at(i / COLS, i % COLS) > 0;
    packed_allocate_entries(&x, &error);
    for (int64_t i = 0, p = 0; i < (int64_t)ROWS * COLS; i++)
        if (x_at(i / COLS, i % COLS) > 0)
            packed_set(&x, p++, (uint32_t)(i % COLS), x_at(i / COLS, i % COLS));
    return x;
}

static void *make_dense(const kernel_table *table, int rows, int k, int stream) {
    size_t row_bytes = (size_t)kernels_stride(table, k) * real_size(table->precision);
    char *dense = allocate_zeroed(rows, row_bytes, &error);
    double row[MOST_K];
    for (int i = 0; i < rows; i++) {
        for (int c = 0; c < k; c++)
            row[c] = draw(stream, i, c);
        table->narrow(row, k, 1, dense + (size_t)i * row_bytes);
    }
    return dense;
}

static void read_dense(const kernel_table *table, const char *dense, int k, double *values) {
    size_t row_bytes = (size_t)kernels_stride(table, k) * real_size(table->precision);
    for (int64_t i = 0; i < ROWS; i++)
        table->widen(dense + (size_t)i * row_bytes, k, 1, values + i * k);
}

static GrB_Matrix graphblas_matrix(int rows, int cols, int stream) {
    GrB_Matrix matrix = NULL;
    GrB_Matrix_new(&matrix, GrB_FP64, (GrB_Index)rows, (GrB_Index)cols);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < cols; j++)
            if (stream || x_at(i, j) > 0)
                GrB_Matrix_setElement_FP64(matrix, stream ? draw(stream, i, j) : x_at(i, j),
                                           (GrB_Index)i, (GrB_Index)j);
    return matrix;
}

static void graphblas_product(int k, bool kl, double *product) {
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix x = graphblas_matrix(ROWS, COLS, 0);
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix fixed = graphblas_matrix(COLS, k, 2);
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix w = graphblas_matrix(ROWS, k, 3);
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix model = graphblas_matrix(ROWS, COLS, 0);
    if (kl) {
        GrB_mxm(model, NULL, NULL, GrB_PLUS_TIMES_SEMIRING_FP64, w, fixed, GrB_DESC_T1);
        GrB_Matrix_eWiseMult_BinaryOp(x, NULL, NULL, GrB_DIV_FP64, x, model, NULL);
    }
    graphblas_ok(GrB_mxm(w, NULL, NULL, GrB_PLUS_TIMES_SEMIRING_FP64, x, fixed, NULL), &error);
    for (int i = 0; i < ROWS * k; i++) {
        product[i] = 0;
        GrB_Matrix_extractElement_FP64(&product[i], w, (GrB_Index)(i / k), (GrB_Index)(i % k));
    }
}

/* Under RULE_KEEP, only the product, which is the KL one if asked. */
static void run_kernel(const kernel_table *table, int k, update_rule rule, bool kl,
                       double *result) {
    int stride = kernels_stride(table, k);
    int64_t square = (int64_t)stride * stride;
    SCOPED_BY(packed_free) packed_rows x = make_x(table->precision);
    SCOPED void *fixed = make_dense(table, COLS, k, 2);
    SCOPED void *ahead = make_dense(table, ROWS, k, 3);
    SCOPED void *current = make_dense(table, ROWS, k, 4);
    SCOPED void *penalty = make_dense(table, 1, k, 5);
    SCOPED void *gram = make_dense(table, stride, k, 6);
    SCOPED void *scratch = allocate(1, table->scratch_bytes(stride), &error);
    SCOPED double *sums =
        allocate_zeroed(square + (int64_t)COMPONENT_SUMS * stride, sizeof *sums, &error);
    table->gram(fixed, stride, (range){0, COLS}, false, sums, scratch);
    for (int64_t i = 0; i < square; i++)
        if (i % stride > i / stride)
            sums[i] = sums[i % stride * stride + i / stride];
    table->narrow(sums, square, 1, gram);
    update_job job = {.product = {k, stride, &x, fixed, kl ? ahead : NULL},
                      .rule = rule,
                      .problem = {gram, penalty, penalty},
                      .sweeps = 2,
                      .momentum = 0.5,
                      .current = current,
                      .ahead = ahead};
    if (rule == RULE_KEEP)
        table->multiply(&job.product, (range){0, ROWS}, current, scratch);
    else
        table->update(&job, (range){0, ROWS}, &(update_sums){0, sums + square, sums}, scratch);
    read_dense(table, current, k, result);
}

static void expect_close(const kernel_table *table, const char *what, int k, const double *found,
                         const double *wanted) {
    double largest = 0, worst = 0;
    for (int i = 0; i < ROWS * k; i++) {
        largest = fmax(largest, wanted[i]);
        worst += fabs(found[i] - wanted[i]) / ROWS / k;
    }
    if (!(largest > 0 && worst <= 300 * precision_epsilon(table->precision) * fmax(largest, 1)))
        record_failure(&error, PARNMF_NUMERICAL_ERROR, "%s, k = %d: %s is off by %g of %g",
                       table->name, k, what, worst, largest);
}

static void check_table(const kernel_table *table, const kernel_table *plain) {
    static double found[ROWS * MOST_K], wanted[ROWS * MOST_K];
    const int widths[] = {1, 2, 5, 16, 17, 33, 70, MOST_K};
    for (const int *k = widths; k < widths + LENGTH_OF(widths); k++) {
        for (int kl = 0; kl < 2; kl++) {
            graphblas_product(*k, kl, wanted);
            run_kernel(table, *k, RULE_KEEP, kl, found);
            expect_close(table, kl ? "the KL product" : "the product", *k, found, wanted);
        }
        for (update_rule rule = RULE_HALS; rule <= RULE_AMU_KL; rule++) {
            run_kernel(plain, *k, rule, rule >= RULE_MU_KL, wanted);
            run_kernel(table, *k, rule, rule >= RULE_MU_KL, found);
            expect_close(table, "an update", *k, found, wanted);
        }
    }
    printf("%s\n", table->name);
}

static const kernel_table *named_table(const char *name, parnmf_precision precision) {
    parnmf_error unsupported = {0};
    setenv("PARNMF_KERNELS", name, 1);
    return kernels_select(precision, 1, &unsupported);
}

int main(void) {
    graphblas_start(1, &error);
    const kernel_table *plain = named_table("portable", PARNMF_DOUBLE);
    const kernel_table *tables[] = {plain,
                                    named_table("portable", PARNMF_SINGLE),
                                    named_table("avx2", PARNMF_SINGLE),
                                    named_table("avx2", PARNMF_DOUBLE),
                                    named_table("avx512", PARNMF_SINGLE),
                                    named_table("avx512", PARNMF_DOUBLE),
                                    &emulated256_single_kernels,
                                    &emulated256_double_kernels,
                                    &emulated512_single_kernels,
                                    &emulated512_double_kernels};
    for (int i = 0; i < LENGTH_OF(tables); i++)
        if (tables[i])
            check_table(tables[i], plain);
    fprintf(stderr, "%s\n", error.message);
    return failed(&error);
}
