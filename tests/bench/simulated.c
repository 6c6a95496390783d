/* Fits a generated corpus, of which each rank makes its own rows, and prints the seconds of each
 * stage as JSON. simulated.py runs it under SimGrid; it runs under mpirun too.
 *
 *     bench_simulated ROWS COLUMNS NON-ZEROS K ITERATIONS
 */
#include "base/clock.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "solver/solver.h"
#include "sparse/planted.h"

#include <stdio.h>

enum { LAYOUT, START, ITERATIONS, GATHER, STAGES };

#ifdef SMPI_H
enum { BRUCK_TAG = 99 };

/* SMPI 3.32 gives wrong results for a large MPI_Iallreduce in place. The solver waits for each at
 * once, so the blocking call can stand in. */
int MPI_Iallreduce(const void *send, void *receive, int count, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm comm, MPI_Request *request) {
    *request = MPI_REQUEST_NULL;
    return MPI_Allreduce(send, receive, count, type, operation, comm);
}

/* Bruck's algorithm, which MPICH and Open MPI use for small elements and SMPI lacks. The solver
 * sends one int64_t to each rank. The one that has d ranks to go makes a hop for each bit of d. */
int MPI_Alltoall(const void *send, int count, MPI_Datatype type, void *receive, int same_count,
                 MPI_Datatype same_type, MPI_Comm comm) {
    (void)count, (void)same_count, (void)same_type;
    int rank = comm_rank(comm), ranks = comm_size(comm);
    SCOPED int64_t *held = allocate(ranks, sizeof *held, &(parnmf_error){0});
    int64_t *hopping = receive;
    for (int d = 0; d < ranks; d++)
        held[d] = ((const int64_t *)send)[(rank + d) % ranks];
    for (int bit = 1; bit < ranks; bit *= 2) {
        int n = 0;
        for (int d = bit; d < ranks; d = (d + 1) | bit)
            hopping[n++] = held[d];
        MPI_Sendrecv_replace(hopping, n, type, (rank + bit) % ranks, BRUCK_TAG,
                             (rank + ranks - bit) % ranks, BRUCK_TAG, comm, MPI_STATUS_IGNORE);
        for (int d = bit, i = 0; d < ranks; d = (d + 1) | bit)
            held[d] = hopping[i++];
    }
    for (int d = 0; d < ranks; d++)
        hopping[(rank + ranks - d) % ranks] = held[d];
    return MPI_SUCCESS;
}

/* In these two, SMPI charges a rank for what the others compute meanwhile. A split does the same.
 */
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *copy) {
    return MPI_Comm_split(comm, 0, comm_rank(comm), copy);
}

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *node) {
    (void)type, (void)info;
    return MPI_Comm_split(comm, comm_rank(comm), key, node);
}
#endif

/* The seconds since `last`, for the slowest rank. */
static double lap(double *last) {
    MPI_Barrier(MPI_COMM_WORLD);
    double before = *last;
    *last = clock_seconds();
    return *last - before;
}

static bool generate(corpus_shape shape, row_block *block, parnmf_error *error) {
    MPI_Comm comm = MPI_COMM_WORLD;
    SCOPED_BY(planted_free) planted_corpus corpus = {0};
    csr own = {0};
    if (comm_rank(comm) == 0) /* once, since simulated ranks take turns */
        planted_create(shape, &corpus, error);
    broadcast(comm, 0, &corpus, 1, sizeof corpus);
    if (comm_rank(comm) > 0)
        corpus.offsets = allocate(corpus.period + 1, sizeof(double), error);
    if (!agree(comm, error))
        return false;
    broadcast(comm, 0, corpus.offsets, corpus.period + 1, sizeof(double));
    planted_rows(&corpus, even_share(shape.rows, comm_size(comm), comm_rank(comm)), 1, &own, NULL,
                 error);
    if (!agree(comm, error))
        return false;
    *block = row_block_stack(comm, own);
    return true;
}

/* Brings a factor into the order of the input, as a save does. */
static bool gather(nmf_solver *solver, parnmf_factor which, int k, parnmf_error *error) {
    factor_source source = source_in_factor(MPI_COMM_WORLD, k, solver_factor(solver, which));
    SCOPED_BY(scan_close) factor_scan scan = scan_open(source, error);
    while (scan_next(&scan, error))
        continue;
    return !failed(error);
}

static bool time_fit(row_block *block, const parnmf_options *options, parnmf_error *error) {
    double seconds[STAGES], last = 0;
    lap(&last);
    SCOPED_BY(dist_matrix_destroy) dist_matrix *x = dist_matrix_create(block, true, options, error);
    seconds[LAYOUT] = lap(&last);
    SCOPED_BY(solver_destroy) nmf_solver *solver = x ? solver_create(x, options, error) : NULL;
    if (!solver || !solver_start(solver, error))
        return false;
    seconds[START] = lap(&last);
    if (!solver_run(solver, error))
        return false;
    seconds[ITERATIONS] = lap(&last);
    if (!gather(solver, PARNMF_W, options->k, error))
        return false;
    seconds[GATHER] = lap(&last);
    const parnmf_summary *summary = solver_summary(solver);
    int count = 0;
    const parnmf_progress *history = solver_history(solver, &count);
    if (comm_rank(MPI_COMM_WORLD) == 0)
        printf("{\"grid\": \"%dx%d\", \"layout\": %g, \"start\": %g, \"iteration\": %g, "
               "\"gather\": %g, \"bytes_sent\": %lld, \"imbalance\": %g, \"error\": %g}\n",
               summary->grid_rows, summary->grid_cols, seconds[LAYOUT], seconds[START],
               seconds[ITERATIONS] / count, seconds[GATHER],
               (long long)summary->bytes_sent_per_iteration, summary->imbalance,
               history[count - 1].relative_error);
    return true;
}

int main(int argc, char **argv) {
    enum { ROWS = 1, COLS, ENTRIES, K, MAX_ITER, ARGUMENTS };
    MPI_Init(&argc, &argv);
    parnmf_error error = {.message = "usage: see tests/bench/simulated.c"};
    int64_t numbers[ARGUMENTS] = {0};
    for (int i = 1; i < argc && i < ARGUMENTS; i++)
        numbers[i] = strtoll(argv[i], NULL, 10);
    parnmf_options options = parnmf_default_options();
    options.k = (int)numbers[K];
    options.max_iter = (int)numbers[MAX_ITER];
    options.tol = options.refine = 0;
    options.threads = 1;
    corpus_shape shape = {.rows = numbers[ROWS],
                          .cols = numbers[COLS],
                          .entries = numbers[ENTRIES],
                          .topics = options.k};
#ifdef SMPI_H
    /* Simulated ranks share one heap, and in a virtual machine the one that first touches a page of
     * it can stall all for milliseconds. So the pages are touched beforehand. */
    if (comm_rank(MPI_COMM_WORLD) == 0)
        free(
            allocate_zeroed(40 * shape.entries + 5000000LL * comm_size(MPI_COMM_WORLD), 1, &error));
    MPI_Barrier(MPI_COMM_WORLD);
#endif
    SCOPED_BY(row_block_free) row_block block = {0};
    bool timed = argc == ARGUMENTS && options.max_iter > 0 && generate(shape, &block, &error) &&
                 time_fit(&block, &options, &error);
    if (!timed && comm_rank(MPI_COMM_WORLD) == 0)
        fprintf(stderr, "%s\n", error.message);
    MPI_Finalize();
    return !timed;
}
