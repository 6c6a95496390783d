#include "dist/products.h"

#include "comm/collective.h"

#include <string.h>

static range owned_rows(const dist_factor *factor) {
    return (range){0, factor_axis(factor)->owned};
}

static char *copies_for(const factor_space *space, const axis *a, int peer) {
    return space->copies + (size_t)a->copy_offsets[peer] * space->row_bytes;
}

static int64_t copy_count(const axis *a, int peer) {
    return a->copy_offsets[peer + 1] - a->copy_offsets[peer];
}

static char *ghosts_of(const dist_factor *factor, int peer) {
    return factor_row(factor,
                      factor_axis(factor)->owned + factor_axis(factor)->ghost_offsets[peer]);
}

static int64_t ghost_count(const axis *a, int peer) {
    return a->ghost_offsets[peer + 1] - a->ghost_offsets[peer];
}

/* A peer that wants every shared row wants them in their own order, so they need no packing. */
static const char *rows_for_peer(const dist_factor *factor, int peer) {
    const axis *a = factor_axis(factor);
    const factor_space *space = factor->space;
    if (copy_count(a, peer) == a->shared)
        return factor->rows;
#pragma omp parallel for num_threads(space->matrix->threads) if (copy_count(a, peer) > 1000)
    for (int64_t i = a->copy_offsets[peer]; i < a->copy_offsets[peer + 1]; i++)
        memcpy(space->copies + (size_t)i * space->row_bytes, factor_row(factor, a->copied[i]),
               space->row_bytes);
    return copies_for(space, a, peer);
}

static void start_refresh(const dist_factor *factor) {
    const axis *a = factor_axis(factor);
    exchange *messages = &factor->space->messages;
    for (int peer = 0; peer < a->peers; peer++)
        exchange_receive(messages, a->comm, peer, ghosts_of(factor, peer), ghost_count(a, peer));
    for (int peer = 0; peer < a->peers; peer++)
        exchange_send(messages, a->comm, peer, rows_for_peer(factor, peer), copy_count(a, peer));
}

void factor_refresh_ghosts(const dist_factor *factor) {
    start_refresh(factor);
    exchange_wait(&factor->space->messages);
}

typedef struct {
    const kernel_table *kernels;
    product_job job;
    void *out;
} product_task;

static product_task describe_product(const dist_factor *fixed, const dist_factor *moving,
                                     const dist_factor *out) {
    const factor_space *space = out->space;
    product_job job = {space->k, space->stride, &factor_axis(out)->x, fixed ? fixed->rows : NULL,
                       moving ? moving->rows : NULL};
    if (out->side == PARNMF_H) /* its rows came from a transposition */
        job.sorted_below = space->matrix->axes[PARNMF_W].local;
    return (product_task){space->kernels, job, out->rows};
}

static void multiply_rows(const void *job, range rows, double *sums, void *scratch) {
    const product_task *task = job;
    *sums += task->kernels->multiply(&task->job, rows, task->out, scratch);
}

static void add_inbox_rows(const void *job, range rows, double *sums, void *scratch) {
    const product_task *task = job;
    (void)sums, (void)scratch;
    task->kernels->multiply_add(&task->job, rows, task->out);
}

/* Computes this rank's products for the rows that others own, into the ghosts of `out`, and starts
 * sending them. The peers' arrive in space->copies. */
static void start_ghost_products(const product_task *task, const dist_factor *out, int sum_count) {
    const axis *a = factor_axis(out);
    factor_space *space = out->space;
    for (int peer = 0; peer < a->peers; peer++)
        exchange_receive(&space->messages, a->comm, peer, copies_for(space, a, peer),
                         copy_count(a, peer));
    space_run(space, &a->x, (range){a->owned, a->local - a->owned}, multiply_rows, task, sum_count);
    for (int peer = 0; peer < a->peers; peer++)
        exchange_send(&space->messages, a->comm, peer, ghosts_of(out, peer), ghost_count(a, peer));
}

double dist_multiply(const dist_factor *fixed, const dist_factor *moving, const dist_factor *out) {
    const axis *a = factor_axis(out);
    factor_space *space = out->space;
    product_task task = describe_product(fixed, moving, out);
    task.job.with_loss = moving != NULL;
    double *loss = space_totals(space, 1);
    start_ghost_products(&task, out, 1);
    space_run(space, &a->x, owned_rows(out), multiply_rows, &task, 1);
    exchange_wait(&space->messages);
    task.job.x = &a->inbox;
    task.job.fixed = space->copies;
    space_run(space, &a->inbox, (range){0, a->shared}, add_inbox_rows, &task, 0);
    return moving ? all_reduce_double(space->matrix->comm, *loss, MPI_SUM) : 0;
}

int64_t factor_sums_size(int k, bool with_gram) {
    return 1 + (int64_t)k * (PART_SUMS + (with_gram ? k : 0));
}

factor_sums factor_sums_at(double *memory, int k, bool with_gram) {
    factor_sums sums = {.fit = memory,
                        .gram = with_gram ? memory + factor_sums_size(k, false) : NULL};
    for (int64_t s = 0; s < PART_SUMS; s++)
        sums.parts[s] = memory + 1 + s * k;
    return sums;
}

static void unpad_gram(const factor_space *space, const double *lower, double *gram) {
    for (int64_t i = 0; i < space->k; i++)
        for (int64_t j = 0; j <= i; j++)
            gram[i * space->k + j] = gram[j * space->k + i] = lower[i * space->stride + j];
}

/* Stores `count` rows of k doubles as rows of the coefficients, from row `first` on. */
static const void *load_coefficients(const factor_space *space, const double *values, int first,
                                     int count) {
    char *rows = space->coefficients + (size_t)first * space->row_bytes;
    for (int64_t i = 0; values && i < count; i++)
        space->kernels->narrow(values + i * space->k, space->k, 1,
                               rows + (size_t)i * space->row_bytes);
    return values ? rows : NULL;
}

typedef struct {
    const kernel_table *kernels;
    update_job job;
} update_task;

static void update_rows(const void *job, range rows, double *sums, void *scratch) {
    const update_task *task = job;
    factor_sums padded = factor_sums_at(sums, task->job.product.stride, true);
    update_sums into = {0, padded.parts[0], padded.gram};
    task->kernels->update(&task->job, rows, &into, scratch);
    *padded.fit += into.fit;
}

static update_job describe_update(const half_step *step, product_job product, bool with_gram) {
    const factor_space *space = step->ahead->space;
    return (update_job){
        .product = product,
        .stored_products = step->stored_products ? step->stored_products->rows : NULL,
        .received = space->copies,
        .rule = step->rule,
        .problem = {load_coefficients(space, step->gram, 0, space->k),
                    load_coefficients(space, step->linear, space->stride, 1),
                    load_coefficients(space, step->quadratic, space->stride + 1, 1)},
        .sweeps = step->sweeps,
        .momentum = step->momentum,
        .current = step->current->rows,
        .ahead = step->ahead->rows,
        .with_gram = with_gram};
}

static void share_sums(const factor_space *space, double *totals, const factor_sums *sums) {
    factor_sums padded = factor_sums_at(totals, space->stride, true);
    *sums->fit = *padded.fit;
    for (int s = 0; s < PART_SUMS; s++)
        memcpy(sums->parts[s], padded.parts[s], (size_t)space->k * sizeof(double));
    if (sums->gram)
        unpad_gram(space, padded.gram, sums->gram);
    all_reduce(space->matrix->comm, sums->fit, factor_sums_size(space->k, sums->gram), MPI_DOUBLE,
               MPI_SUM);
}

/* The rows that no peer touches are updated while the peers' products are on their way, and the
 * new rows travel while the sums are reduced. */
void dist_update(const half_step *step, const factor_sums *sums) {
    const dist_factor *ahead = step->ahead;
    const axis *a = factor_axis(ahead);
    factor_space *space = ahead->space;
    bool kl = step->rule == RULE_MU_KL || step->rule == RULE_AMU_KL;
    bool multiplies = step->rule != RULE_KEEP && !step->stored_products;
    product_task product = describe_product(step->fixed, kl ? ahead : NULL, ahead);
    update_task task = {space->kernels, describe_update(step, product.job, sums->gram)};
    const packed_rows *x = multiplies ? &a->x : NULL;
    int64_t sum_count = factor_sums_size(space->stride, sums->gram);
    double *totals = space_totals(space, sum_count);

    if (multiplies)
        start_ghost_products(&product, ahead, 0);
    space_run(space, x, (range){a->shared, a->owned - a->shared}, update_rows, &task, sum_count);
    exchange_wait(&space->messages);
    task.job.inbox = multiplies ? &a->inbox : NULL;
    space_run(space, x, (range){0, a->shared}, update_rows, &task, sum_count);
    start_refresh(ahead);
    share_sums(space, totals, sums);
    exchange_wait(&space->messages);
}

typedef struct {
    const dist_factor *factor;
    bool exact;
} gram_task;

static void gram_rows(const void *job, range rows, double *sums, void *scratch) {
    const gram_task *task = job;
    const factor_space *space = task->factor->space;
    space->kernels->gram(task->factor->rows, space->stride, rows, task->exact, sums, scratch);
}

void factor_gram(const dist_factor *factor, bool exact, double *gram) {
    const factor_space *space = factor->space;
    int64_t sum_count = (int64_t)space->stride * space->stride;
    double *totals = space_totals(space, sum_count);
    space_run(space, NULL, owned_rows(factor), gram_rows, &(gram_task){factor, exact}, sum_count);
    unpad_gram(space, totals, gram);
    all_reduce(space->matrix->comm, gram, (int64_t)space->k * space->k, MPI_DOUBLE, MPI_SUM);
}

static void rotate_rows(const void *job, range rows, double *sums, void *scratch) {
    const dist_factor *factor = job;
    const factor_space *space = factor->space;
    (void)sums;
    space->kernels->rotate(factor->rows, space->stride, rows, space->coefficients, scratch);
}

void factor_rotate(const dist_factor *factor, const double *matrix) {
    load_coefficients(factor->space, matrix, 0, factor->space->k);
    space_run(factor->space, NULL, owned_rows(factor), rotate_rows, factor, 0);
}

static void measure_rows(const void *job, range rows, double *sums, void *scratch) {
    const product_task *task = job;
    entry_sums measured = task->kernels->measure(&task->job, rows, scratch);
    sums[0] += measured.cross;
    sums[1] += measured.log_term;
}

entry_sums dist_measure(const dist_factor *w, const dist_factor *h, bool with_loss) {
    const axis *a = factor_axis(w);
    product_task task = describe_product(h, w, w);
    task.job.with_loss = with_loss;
    double *totals = space_totals(w->space, 2);
    space_run(w->space, &a->x, (range){0, a->local}, measure_rows, &task, 2);
    all_reduce(w->space->matrix->comm, totals, 2, MPI_DOUBLE, MPI_SUM);
    return (entry_sums){totals[0], totals[1]};
}

void dist_load(const factor_space *space, int64_t *bytes_sent, double *imbalance) {
    const dist_matrix *matrix = space->matrix;
    const packed_rows *x = &matrix->axes[PARNMF_W].x;
    int64_t rows_sent = 0, cost = x->offsets[x->rows];
    for (const axis *a = matrix->axes; a < matrix->axes + 2; a++) {
        rows_sent += a->local - a->owned + axis_copies(a);
        cost += a->owned * space->k;
    }
    *bytes_sent = all_reduce_int64(matrix->comm, rows_sent, MPI_MAX) * space->k *
                  (int64_t)real_size(matrix->precision);
    *imbalance = (double)all_reduce_int64(matrix->comm, cost, MPI_MAX) * comm_size(matrix->comm) /
                 (double)all_reduce_int64(matrix->comm, cost, MPI_SUM);
}
