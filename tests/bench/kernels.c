/* Times each kernel on one core, beside the machine's limit for it, on a real matrix:
 *
 *     build/tests/bench_kernels MATRIX K
 *
 * The limits are measured here too: fused multiply-adds from registers, and a sequential read of an
 * array as large as the factor that a product gathers from. */
#include "base/clock.h"
#include "base/memory.h"
#include "dist/products.h"
#include "io/input.h"
#include "sparse/graphblas.h"

#include <math.h>
#include <stdio.h>

enum { REPEATS = 7 };

/* As wide as this CPU's registers: the file is compiled for it. */
#if defined(__AVX512F__)
#define WIDEST 64
#elif defined(__AVX__)
#define WIDEST 32
#else
#define WIDEST 16
#endif

typedef float wide __attribute__((vector_size(WIDEST)));

static parnmf_error error;
static graphblas_scope graphblas;
static volatile float sink;

typedef struct {
    factor_workspace workspace;
    dist_factor factors[2], spare;
    parnmf_factor side;
    double *gram, *zeros, *sums;
    GrB_Matrix x, dense, product;
} workbench;

static double least_seconds(void (*job)(workbench *), workbench *w) {
    double least = HUGE_VAL;
    for (int i = 0; i < REPEATS; i++) {
        double began = clock_seconds();
        job(w);
        least = fmin(least, clock_seconds() - began);
    }
    return least;
}

enum { CHAINS = 12, CHAIN_STEPS = 2000000 };

static void multiply_adds(workbench *w) {
    (void)w;
    wide chains[CHAINS], factor = sink - (wide){0};
    for (int c = 0; c < CHAINS; c++)
        chains[c] = factor + (float)c;
    for (int step = 0; step < CHAIN_STEPS; step++)
#pragma GCC unroll 12
        for (int c = 0; c < CHAINS; c++)
            chains[c] = chains[c] * factor + factor;
    for (int c = 0; c < CHAINS; c++)
        sink = chains[c][0] * 0;
}

static int64_t fixed_bytes(const workbench *w) {
    return factor_length(&w->factors[other_factor(w->side)]) * (int64_t)w->workspace.row_bytes;
}

static void read_fixed(workbench *w) {
    const wide *values = (const wide *)w->factors[other_factor(w->side)].rows;
    wide sums[4] = {0};
    for (int64_t i = 0; i + 4 <= fixed_bytes(w) / (int64_t)sizeof(wide); i += 4)
        for (int j = 0; j < 4; j++)
            sums[j] += values[i + j];
    sink = (sums[0] + sums[1] + sums[2] + sums[3])[0] * 0;
}

static void product(workbench *w) {
    dist_multiply(&w->factors[other_factor(w->side)], NULL, &w->factors[w->side]);
}

static void graphblas_product(workbench *w) {
    GrB_mxm(w->product, NULL, NULL, GrB_PLUS_TIMES_SEMIRING_FP32, w->x, w->dense, graphblas.plain);
}

static void gram(workbench *w) {
    factor_gram(&w->factors[PARNMF_W], false, w->gram);
}

/* Two sweeps and the Gram matrix, on products that are already there. */
static void update(workbench *w) {
    factor_sums sums = factor_sums_at(w->sums, w->workspace.k, true);
    dist_update(&(half_step){.rule = RULE_HALS,
                             .sweeps = 2,
                             .stored_products = &w->spare,
                             .gram = w->gram,
                             .linear = w->zeros,
                             .quadratic = w->zeros,
                             .current = &w->factors[PARNMF_W],
                             .extrapolated = &w->factors[PARNMF_W]},
                &sums);
}

static void fill_with_ones(const void *context, int64_t index, double *row, double *sums) {
    (void)index, (void)sums;
    for (int c = 0; c < *(const int *)context; c++)
        row[c] = 1;
}

static void set_up_graphblas(workbench *w, const csr *x, GrB_Index k) {
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix wide_x = NULL;
    GrB_Index rows = (GrB_Index)x->rows, cols = (GrB_Index)x->cols;
    graphblas_from_csr(x, (range){0, x->rows}, &wide_x, &error);
    GrB_Matrix_new(&w->x, GrB_FP32, rows, cols);
    GrB_Matrix_apply(w->x, NULL, NULL, GrB_IDENTITY_FP32, wide_x, NULL);
    GrB_Matrix_new(&w->product, GrB_FP32, rows, k);
    GrB_Matrix_new(&w->dense, GrB_FP32, cols, k);
    GrB_Matrix_assign_FP32(w->dense, NULL, NULL, 1, GrB_ALL, cols, GrB_ALL, k, NULL);
    GrB_Matrix_setElement_FP32(w->dense, 2, 0, 0); /* or it would store one value for all */
}

static void time_products(workbench *w, const row_block *block, double peak) {
    double entries = (double)block->entries, flops = 2 * entries * w->workspace.k;
    for (w->side = PARNMF_W; w->side <= PARNMF_H; w->side++) {
        const dist_factor *fixed = &w->factors[other_factor(w->side)];
        factor_visit(NULL, fixed, fill_with_ones, &w->workspace.k, 0);
        double seconds = least_seconds(product, w);
        if (factor_axis(&w->factors[w->side])->x.dense) {
            printf("| dense product for %s | %.0f | multiply-adds peak at %.0f | %.0f%% |\n",
                   w->side == PARNMF_W ? "W" : "H", flops / seconds / 1e9, peak,
                   100 * flops / seconds / 1e9 / peak);
            continue;
        }
        double rate = entries * (double)w->workspace.row_bytes / seconds / 1e9;
        double limit = (double)fixed_bytes(w) / least_seconds(read_fixed, w) / 1e9;
        printf("| product for %s | %.0f | gathers %.0f GB/s; reading its %.0f MB runs at %.0f | "
               "%.0f%% |\n",
               w->side == PARNMF_W ? "W" : "H", flops / seconds / 1e9, rate,
               (double)fixed_bytes(w) / 1e6, limit, 100 * rate / limit);
    }
    set_up_graphblas(w, &block->local, (GrB_Index)w->workspace.k);
    printf("| product for W, by GraphBLAS | %.1f | | |\n",
           flops / least_seconds(graphblas_product, w) / 1e9);
}

static void time_dense_kernels(workbench *w, const row_block *block, double peak) {
    double squares = (double)block->rows * w->workspace.k * w->workspace.k / 1e9;
    factor_visit(NULL, &w->spare, fill_with_ones, &w->workspace.k, 0);
    double rates[] = {squares / least_seconds(gram, w), 4 * squares / least_seconds(update, w)};
    for (int i = 0; i < 2; i++)
        printf("| %s | %.0f | multiply-adds peak at %.0f | %.0f%% |\n",
               i ? "two sweeps and Gram matrix" : "Gram matrix", rates[i], peak,
               100 * rates[i] / peak);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    parnmf_options options = {.k = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0, .threads = 1};
    dataset data = {0};
    dist_matrix *matrix = NULL;
    static workbench w;
    if (options.k > 0 && graphblas_begin(&graphblas, 1, &error) &&
        input_read(MPI_COMM_SELF, 1, &(parnmf_input){1, (const char *const *)(argv + 1)},
                   &(input_options){0}, &data, &error) &&
        (matrix = dist_matrix_create(&data.block, false, &options, &error)) &&
        workspace_create(&w.workspace, matrix, options.k, &error)) {
        factor_create(&w.factors[PARNMF_W], &w.workspace, PARNMF_W, true, &error);
        factor_create(&w.factors[PARNMF_H], &w.workspace, PARNMF_H, true, &error);
        factor_create(&w.spare, &w.workspace, PARNMF_W, true, &error);
        w.gram = allocate_zeroed((int64_t)options.k * options.k, sizeof(double), &error);
        w.zeros = allocate_zeroed(options.k, sizeof(double), &error);
        w.sums = allocate(factor_sums_size(options.k, true), sizeof(double), &error);
    }
    bool ready = w.sums && !failed(&error);
    if (ready) {
        printf("| kernel (%s) | GFLOP/s | limit | share |\n| --- | --- | --- | --- |\n",
               w.workspace.kernels->name);
        double lanes = (double)sizeof(wide) / sizeof(float);
        double peak = 2 * lanes * CHAINS * CHAIN_STEPS / least_seconds(multiply_adds, &w) / 1e9;
        time_products(&w, &data.block, peak);
        time_dense_kernels(&w, &data.block, peak);
    } else {
        fprintf(stderr, "%s\n", failed(&error) ? error.message : "usage: bench_kernels MATRIX K");
    }
    MPI_Finalize();
    return !ready;
}
