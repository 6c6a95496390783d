/* Times the C API on a matrix file, alone or under mpirun, and prints the seconds as JSON:
 *
 *     build/tests/bench_api MATRIX K ITERATIONS LOSS INIT PRECISION
 *
 * The last three are the numbers of the API's enums. Unlike the program, it leaves MPI and BLAS as
 * a caller would find them. */
#include "base/clock.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "io/input.h"

#include <stdio.h>

static parnmf_error error;

/* The seconds since the last call, for the slowest rank. */
static double lap(void) {
    static double last;
    MPI_Barrier(MPI_COMM_WORLD);
    double before = last;
    last = clock_seconds();
    return last - before;
}

static void reverse_rows(const csr *x) {
    for (int64_t row = 0; row < x->rows; row++)
        for (int64_t p = x->offsets[row], q = x->offsets[row + 1] - 1; p < q; p++, q--) {
            int64_t column = csr_column(x, p);
            double value = csr_value(x, p);
            csr_set(x, p, csr_column(x, q), csr_value(x, q));
            csr_set(x, q, column, value);
        }
}

static bool time_calls(const row_block *block, const parnmf_options *options) {
    const csr *own = &block->local;
    parnmf_csr x = {own->rows,      own->cols,     own->offsets, own->columns32,
                    own->columns64, own->values32, own->values64};
    SCOPED double *w = allocate_zeroed(own->rows * options->k, sizeof *w, &error);
    parnmf_model *model = NULL, *again = NULL;
    parnmf_parts components;
    parnmf_options solving = parnmf_default_options();
    solving.precision = options->precision;
    lap();
    if (!agree(block->comm, &error) || parnmf_fit(block->comm, &x, options, &model, &error))
        return false;
    double fit = lap();
    bool got = !parnmf_model_get(model, PARNMF_W, block->first_row, own->rows, w, &error) &&
               !parnmf_model_parts(model, &components, &error);
    double get = lap();
    got = got && !parnmf_transform(block->comm, &x, &components, &solving, w, &error);
    double transform = lap();
    reverse_rows(own);
    lap();
    got = got && !parnmf_fit(block->comm, &x, options, &again, &error);
    double unsorted = lap();
    if (got && comm_rank(block->comm) == 0)
        printf("{\"fit\": %g, \"get\": %g, \"transform\": %g, \"unsorted\": %g}\n", fit, get,
               transform, unsorted);
    parnmf_model_destroy(model);
    parnmf_model_destroy(again);
    return got;
}

static int number(const char *text) {
    return (int)strtol(text, NULL, 10);
}

int main(int argc, char **argv) {
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    dataset data = {0};
    bool timed = false;
    if (argc == 7 &&
        input_read(MPI_COMM_WORLD, 1, &(parnmf_input){1, (const char *const *)(argv + 1)},
                   &(input_options){0}, &data, &error)) {
        parnmf_options options = parnmf_default_options();
        options.k = number(argv[2]);
        options.max_iter = number(argv[3]);
        options.loss = (parnmf_loss)number(argv[4]);
        options.init = (parnmf_init)number(argv[5]);
        options.precision = (parnmf_precision)number(argv[6]);
        timed = time_calls(&data.block, &options);
    }
    if (!timed)
        fprintf(stderr, "%s\n", failed(&error) ? error.message : "usage: see tests/bench/api.c");
    MPI_Finalize();
    return !timed;
}
