/* The public API as a careless or unusual caller uses it, on any number of ranks. */
#include <parnmf/parnmf.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 12, COLS = 7, K = 2, ROOM = 2 * ROWS * COLS };

static int failures;

static void expect(bool holds, const char *what) {
    if (!holds)
        fprintf(stderr, "failed: %s\n", what);
    failures += !holds;
}

/* Of rank two. */
static double x_at(int64_t i, int64_t j) {
    return (double)(i % 3 * (j % 2) + i % 4 * (j % 3));
}

typedef struct {
    MPI_Comm comm;
    int rank, ranks;
    int64_t first;
    int64_t offsets[ROWS + 1], columns[ROOM];
    float values[ROOM];
    parnmf_csr x;
    parnmf_options options;
} caller;

/* Uneven blocks. Columns descend, zeros are stored, and each entry comes as two halves. */
static void set_up(caller *c, MPI_Comm comm) {
    *c = (caller){comm, .options = parnmf_default_options()};
    MPI_Comm_rank(comm, &c->rank);
    MPI_Comm_size(comm, &c->ranks);
    c->first = ROWS * c->rank * c->rank / (c->ranks * c->ranks);
    int64_t rows = ROWS * (c->rank + 1) * (c->rank + 1) / (c->ranks * c->ranks) - c->first, p = 0;
    for (int64_t i = 0; i < rows; c->offsets[++i] = p)
        for (int j = 2 * COLS - 1; j >= 0; j--, p++) {
            c->columns[p] = j % COLS;
            c->values[p] = (float)x_at(c->first + i, j % COLS) / 2;
        }
    c->x = (parnmf_csr){rows, COLS, c->offsets, .columns64 = c->columns, .values32 = c->values};
    c->options.k = K;
}

static double worst_error(const caller *c, const double *w, const double *h) {
    double worst = 0;
    for (int64_t i = 0; i < c->x.rows; i++)
        for (int64_t j = 0; j < COLS; j++)
            worst = fmax(worst, fabs(w[i * K] * h[j * K] + w[i * K + 1] * h[j * K + 1] -
                                     x_at(c->first + i, j)));
    return worst;
}

static void check_fit_transform_and_restart(MPI_Comm comm) {
    caller c;
    set_up(&c, comm);
    parnmf_model *model = NULL, *again = NULL;
    double w[ROWS * K], h[COLS * K];
    parnmf_parts components;
    expect(!parnmf_fit(comm, &c.x, &c.options, &model, NULL), "fit");
    expect(!parnmf_model_get(model, PARNMF_W, c.first, c.x.rows, w, NULL) &&
               !parnmf_model_get(model, PARNMF_H, 0, COLS, h, NULL) && worst_error(&c, w, h) < 1e-3,
           "the factors multiply to X");
    expect(parnmf_model_get(model, PARNMF_H, 1, c.rank ? 0 : COLS, h, NULL) == PARNMF_BAD_ARGUMENT,
           "a range past the end is refused on all ranks");
    memset(w, 0, sizeof w);
    expect(!parnmf_model_parts(model, &components, NULL) &&
               !parnmf_transform(comm, &c.x, &components, NULL, w, NULL) &&
               worst_error(&c, w, h) < 1e-2,
           "transform");
    c.options.start_w = &(parnmf_slab){c.first, c.x.rows, w};
    c.options.start_h = &components.h;
    c.options.max_iter = 0;
    expect(!parnmf_fit(comm, &c.x, &c.options, &again, NULL) &&
               parnmf_model_summary(again)->relative_error < 1e-3,
           "a given start");
    parnmf_model_destroy(again);
    parnmf_model_destroy(model);
}

/* The last row has no known cell, and so gets the prior's typical weights. */
static void check_unknown_cells(MPI_Comm comm) {
    caller c;
    set_up(&c, comm);
    for (int64_t i = 0; i < c.x.rows; i++)
        for (int64_t p = c.offsets[i]; p < c.offsets[i + 1]; p++)
            if ((c.first + i) % COLS == c.columns[p] || c.first + i == ROWS - 1)
                c.values[p] = NAN;
    c.options.missing = PARNMF_MISSING_NAN;
    parnmf_model *model = NULL;
    parnmf_parts parts = {0};
    double w[ROWS * K] = {0}, h[COLS * K] = {0};
    expect(!parnmf_fit(comm, &c.x, &c.options, &model, NULL) &&
               !parnmf_model_get(model, PARNMF_H, 0, COLS, h, NULL) &&
               !parnmf_model_parts(model, &parts, NULL) && parts.prior &&
               !parnmf_transform(comm, &c.x, &parts, &c.options, w, NULL),
           "a fit and a transform with unknown cells");
    if (c.rank == c.ranks - 1 && parts.prior)
        expect(fabs(w[--c.x.rows * K] / parts.prior[0] - 1) < 1e-3, "the typical row");
    expect(worst_error(&c, w, h) < 0.05, "unknown cells are predicted");
    parnmf_model_destroy(model);
}

static void expect_refusal(const caller *c, const char *words) {
    parnmf_model *model = NULL;
    parnmf_error error;
    expect(parnmf_fit(c->comm, &c->x, &c->options, &model, &error) && !model &&
               strstr(error.message, words),
           words);
}

/* Each fault is on the last rank alone, which always has rows. */
static void check_refusals(MPI_Comm comm) {
    caller c;
    set_up(&c, comm);
    bool last = c.rank == c.ranks - 1;
    int64_t end = c.offsets[c.x.rows] - 1;
    if (last)
        c.values[end] = NAN;
    expect_refusal(&c, "row 11, column 0");
    if (last)
        c.columns[end] = COLS;
    expect_refusal(&c, "row 11 has the column 7");
    if (last)
        c.offsets[c.x.rows] = -1;
    expect_refusal(&c, "offsets fall");
    set_up(&c, comm);
    c.options.k = COLS + 1;
    expect_refusal(&c, "12 x 7");
    c.options.seed = last;
    if (c.ranks > 1)
        expect_refusal(&c, "differ in the option seed");
}

static bool stop_at_three(const parnmf_progress *progress, void *context) {
    (void)context;
    return progress->iteration < 3;
}

static void check_monitor_on_one_rank(MPI_Comm comm) {
    caller c;
    set_up(&c, comm);
    c.options.monitor = c.rank == c.ranks - 1 ? stop_at_three : NULL;
    parnmf_model *model = NULL;
    expect(!parnmf_fit(comm, &c.x, &c.options, &model, NULL) &&
               parnmf_model_summary(model)->iterations == 3 &&
               parnmf_model_summary(model)->stop_reason == PARNMF_INTERRUPTED,
           "one rank's monitor stops all");
    parnmf_model_destroy(model);
}

static void check_a_fixed_component(MPI_Comm comm) {
    caller c;
    set_up(&c, comm);
    double given[COLS], w[ROWS * K], h[COLS * K];
    for (int j = 0; j < COLS; j++)
        given[j] = 0.1 * (j % 3);
    c.options.known = &(parnmf_known){.fixed = 1, .h = given};
    parnmf_model *model = NULL;
    bool fitted = !parnmf_fit(comm, &c.x, &c.options, &model, NULL) &&
                  !parnmf_model_get(model, PARNMF_W, c.first, c.x.rows, w, NULL) &&
                  !parnmf_model_get(model, PARNMF_H, 0, COLS, h, NULL);
    expect(fitted && worst_error(&c, w, h) < 1e-2, "the other component is found");
    for (int64_t j = 0; fitted && j < COLS; j++)
        expect(h[j * K] == given[j], "a fixed component comes back as it was given");
    parnmf_model_destroy(model);
}

__attribute__((weak, visibility("default"))) int openblas_get_num_threads(void);
__attribute__((weak, visibility("default"))) void openblas_set_num_threads(int threads);

static void check_blas_is_left_as_found(MPI_Comm comm) {
    openblas_set_num_threads(2);
    int before = openblas_get_num_threads();
    check_monitor_on_one_rank(comm);
    expect(openblas_get_num_threads() == before, "OpenBLAS gets its threads back");
}

int main(int argc, char **argv) {
    int provided = 0, rank = 0;
    parnmf_model *model = NULL;
    expect(parnmf_fit(MPI_COMM_WORLD, &(parnmf_csr){0}, &(parnmf_options){0}, &model, NULL) &&
               parnmf_transform(MPI_COMM_WORLD, NULL, NULL, NULL, NULL, NULL),
           "a call before MPI_Init is refused");
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    check_fit_transform_and_restart(MPI_COMM_WORLD);
    check_fit_transform_and_restart(half);
    check_unknown_cells(MPI_COMM_WORLD);
    check_refusals(MPI_COMM_WORLD);
    check_a_fixed_component(MPI_COMM_WORLD);
    check_monitor_on_one_rank(MPI_COMM_WORLD);
    if (openblas_set_num_threads)
        check_blas_is_left_as_found(MPI_COMM_WORLD);
    MPI_Comm_free(&half);
    MPI_Finalize();
    return failures > 0;
}
