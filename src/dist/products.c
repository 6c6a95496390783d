#include "dist/products.h"

#include "comm/collective.h"

#include <string.h>

static range owned_rows(const dist_factor *factor) {
    return (range){0, factor_axis(factor)->owned};
}

static char *copies_for(const factor_workspace *workspace, const axis *a, int peer) {
    return workspace->copies + (size_t)a->copy_offsets[peer] * workspace->row_bytes;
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

/* Each rank sends to the one after it first, so that not all send to the same one at once. */
static int next_peer(const axis *a, int peer) {
    return (peer + 1) % a->peers;
}

/* A peer that wants every shared row wants them in their own order, so they need no packing. */
static const char *rows_for_peer(const dist_factor *factor, int peer) {
    const axis *a = factor_axis(factor);
    const factor_workspace *workspace = factor->workspace;
    if (copy_count(a, peer) == a->shared)
        return factor->rows;
#pragma omp parallel for num_threads(workspace->matrix->threads) if (copy_count(a, peer) > 1000)
    for (int64_t i = a->copy_offsets[peer]; i < a->copy_offsets[peer + 1]; i++)
        memcpy(workspace->copies + (size_t)i * workspace->row_bytes,
               factor_row(factor, a->copied[i]), workspace->row_bytes);
    return copies_for(workspace, a, peer);
}

static void start_refresh(const dist_factor *factor) {
    const axis *a = factor_axis(factor);
    exchange *messages = &factor->workspace->messages;
    int own = comm_rank(a->comm);
    for (int peer = 0; peer < a->peers; peer++)
        exchange_receive(messages, a->comm, peer, ghosts_of(factor, peer), ghost_count(a, peer));
    for (int peer = next_peer(a, own); peer != own; peer = next_peer(a, peer))
        exchange_send(messages, a->comm, peer, rows_for_peer(factor, peer), copy_count(a, peer));
}

void factor_refresh_ghosts(const dist_factor *factor) {
    start_refresh(factor);
    exchange_wait(&factor->workspace->messages);
}

typedef struct {
    const kernel_table *kernels;
    product_job job;
    void *out;
} product_task;

static product_task describe_product(const dist_factor *fixed, const dist_factor *moving,
                                     const dist_factor *out) {
    const factor_workspace *workspace = out->workspace;
    product_job job = {workspace->k, workspace->stride, &factor_axis(out)->x,
                       fixed ? fixed->rows : NULL, moving ? moving->rows : NULL};
    job.missing = workspace->matrix->missing;
    if (out->side == PARNMF_H) /* its rows came from a transposition */
        job.sorted_below = workspace->matrix->axes[PARNMF_W].local;
    return (product_task){workspace->kernels, job, out->rows};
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

/* Runs a task that leaves a message in `out` for each of this rank's ghosts, and starts sending
 * those to their owners. With no job they are there already. The peers' arrive in `in`. */
static void start_to_owners(const dist_factor *factor, exchange *messages, const char *out,
                            char *in, chunk_task task, const void *job, int sum_count) {
    const axis *a = factor_axis(factor);
    for (int peer = 0; peer < a->peers; peer++)
        exchange_receive(messages, a->comm, peer,
                         in + (size_t)a->copy_offsets[peer] * messages->row_bytes,
                         copy_count(a, peer));
    if (job)
        workspace_run(factor->workspace, &a->x, (range){a->owned, a->local - a->owned}, task, job,
                      sum_count);
    int own = comm_rank(a->comm);
    for (int peer = next_peer(a, own); peer != own; peer = next_peer(a, peer))
        exchange_send(messages, a->comm, peer,
                      out + (size_t)a->ghost_offsets[peer] * messages->row_bytes,
                      ghost_count(a, peer));
}

/* The products go from the ghosts of `out` to the owners' workspace->copies. */
static void start_ghost_products(const product_task *task, const dist_factor *out, int sum_count) {
    start_to_owners(out, &out->workspace->messages, ghosts_of(out, 0), out->workspace->copies,
                    multiply_rows, task, sum_count);
}

typedef struct {
    const product_job *job;
    const dist_factor *factor;
} system_task;

static void pack_systems(const void *job, range rows, double *sums, void *scratch) {
    const system_task *task = job;
    const factor_workspace *workspace = task->factor->workspace;
    size_t before = (size_t)(rows.first - factor_axis(task->factor)->owned);
    (void)sums;
    workspace->kernels->pack_systems(
        task->job, rows, workspace->systems_out + before * workspace->system_messages.row_bytes,
        scratch);
}

static void add_ghost_products(const dist_factor *out) {
    const axis *a = factor_axis(out);
    factor_workspace *workspace = out->workspace;
    product_task task = {workspace->kernels,
                         {workspace->k, workspace->stride, &a->inbox, workspace->copies},
                         out->rows};
    exchange_wait(&workspace->messages);
    workspace_run(workspace, &a->inbox, (range){0, a->shared}, add_inbox_rows, &task, 0);
}

void factor_sum_ghosts(const dist_factor *factor) {
    start_ghost_products(NULL, factor, 0);
    add_ghost_products(factor);
}

double dist_multiply(const dist_factor *fixed, const dist_factor *moving, const dist_factor *out) {
    factor_workspace *workspace = out->workspace;
    product_task task = describe_product(fixed, moving, out);
    task.job.with_loss = moving != NULL;
    double *loss = workspace_totals(workspace, 1);
    start_ghost_products(&task, out, 1);
    workspace_run(workspace, &factor_axis(out)->x, owned_rows(out), multiply_rows, &task, 1);
    add_ghost_products(out);
    return moving ? all_reduce_double(workspace->matrix->comm, *loss, MPI_SUM) : 0;
}

int64_t factor_sums_size(int k, bool with_gram) {
    return 1 + POSTERIOR_SUMS + (int64_t)k * (COMPONENT_SUMS + (with_gram ? k : 0));
}

factor_sums factor_sums_at(double *memory, int k, bool with_gram) {
    factor_sums sums = {.fit = memory,
                        .posterior = memory + 1,
                        .gram = with_gram ? memory + factor_sums_size(k, false) : NULL};
    for (int64_t s = 0; s < COMPONENT_SUMS; s++)
        sums.components[s] = sums.posterior + POSTERIOR_SUMS + s * k;
    return sums;
}

static void unpad_gram(const factor_workspace *workspace, const double *lower, double *gram) {
    for (int64_t i = 0; i < workspace->k; i++)
        for (int64_t j = 0; j <= i; j++)
            gram[i * workspace->k + j] = gram[j * workspace->k + i] =
                lower[i * workspace->stride + j];
}

/* Stores `count` rows of k doubles as rows of the coefficients, from row `first` on. */
static const void *load_coefficients(const factor_workspace *workspace, const double *values,
                                     int first, int count) {
    char *rows = workspace->coefficients + (size_t)first * workspace->row_bytes;
    for (int64_t i = 0; values && i < count; i++)
        workspace->kernels->narrow(values + i * workspace->k, workspace->k, 1,
                                   rows + (size_t)i * workspace->row_bytes);
    return values ? rows : NULL;
}

row_problem load_row_problem(const factor_workspace *workspace, const double *gram,
                             const double *linear, const double *quadratic) {
    return (row_problem){load_coefficients(workspace, gram, 0, workspace->k),
                         load_coefficients(workspace, linear, workspace->stride, 1),
                         load_coefficients(workspace, quadratic, workspace->stride + 1, 1)};
}

typedef struct {
    const kernel_table *kernels;
    update_job job;
} update_task;

static void update_rows(const void *job, range rows, double *sums, void *scratch) {
    const update_task *task = job;
    factor_sums padded = factor_sums_at(sums, task->job.product.stride, true);
    update_sums into = {0, padded.components[0], padded.gram, padded.posterior};
    task->kernels->update(&task->job, rows, &into, scratch);
    *padded.fit += into.fit;
}

static row_problem describe_problem(const half_step *step) {
    const factor_workspace *workspace = step->extrapolated->workspace;
    int k = workspace->k;
    row_problem problem = load_row_problem(workspace, step->gram, step->linear, step->quadratic);
    if (step->rule == RULE_NEWTON) {
        problem.typical = load_coefficients(workspace, step->prior, workspace->stride + 2, 1);
        problem.pull = step->prior[k];
        problem.pull_per_cell = step->prior[k + 1];
        problem.size_per_value = step->prior[k + 2];
        if (workspace->matrix->missing == PARNMF_MISSING_NAN)
            problem.unlisted_cells = factor_length(step->fixed);
    }
    return problem;
}

static update_job describe_update(const half_step *step, product_job product, bool with_gram) {
    const factor_workspace *workspace = step->extrapolated->workspace;
    return (update_job){
        .product = product,
        .stored_products = step->stored_products ? step->stored_products->rows : NULL,
        .received = step->rule == RULE_NEWTON ? workspace->systems_in : workspace->copies,
        .rule = step->rule,
        .problem = describe_problem(step),
        .frozen = step->frozen,
        .sweeps = step->sweeps,
        .momentum = step->momentum,
        .least_share = step->least_share,
        .tempering = step->tempering,
        .current = step->current->rows,
        .extrapolated = step->extrapolated->rows,
        .with_gram = with_gram};
}

void reduce_padded_sums(const factor_workspace *workspace, double *totals,
                        const factor_sums *sums) {
    factor_sums padded = factor_sums_at(totals, workspace->stride, true);
    memcpy(sums->fit, padded.fit, (1 + POSTERIOR_SUMS) * sizeof(double));
    for (int s = 0; s < COMPONENT_SUMS; s++)
        memcpy(sums->components[s], padded.components[s], (size_t)workspace->k * sizeof(double));
    if (sums->gram)
        unpad_gram(workspace, padded.gram, sums->gram);
    all_reduce(workspace->matrix->comm, sums->fit, factor_sums_size(workspace->k, sums->gram),
               MPI_DOUBLE, MPI_SUM);
}

/* The rows that no peer touches are updated while the peers' products are on their way, and the
 * new rows travel while the sums are reduced. */
void dist_update(const half_step *step, const factor_sums *sums) {
    const dist_factor *extrapolated = step->extrapolated;
    const axis *a = factor_axis(extrapolated);
    factor_workspace *workspace = extrapolated->workspace;
    bool kl = step->rule == RULE_MU_KL || step->rule == RULE_AMU_KL || step->loss == PARNMF_KL;
    bool multiplies = step->rule != RULE_KEEP && !step->stored_products;
    product_task product = describe_product(step->fixed, kl ? extrapolated : NULL, extrapolated);
    update_task task = {workspace->kernels, describe_update(step, product.job, sums->gram)};
    const packed_rows *x = multiplies ? &a->x : NULL;
    int64_t sum_count = factor_sums_size(workspace->stride, sums->gram);
    double *totals = workspace_totals(workspace, sum_count);

    if (step->rule == RULE_NEWTON)
        start_to_owners(extrapolated, &workspace->system_messages, workspace->systems_out,
                        workspace->systems_in, pack_systems,
                        &(system_task){&product.job, extrapolated}, 0);
    else if (multiplies)
        start_ghost_products(&product, extrapolated, 0);
    workspace_run(workspace, x, (range){a->shared, a->owned - a->shared}, update_rows, &task,
                  sum_count);
    exchange_wait(step->rule == RULE_NEWTON ? &workspace->system_messages : &workspace->messages);
    task.job.inbox = multiplies ? &a->inbox : NULL;
    workspace_run(workspace, x, (range){0, a->shared}, update_rows, &task, sum_count);
    start_refresh(extrapolated);
    reduce_padded_sums(workspace, totals, sums);
    exchange_wait(&workspace->messages);
}

typedef struct {
    const dist_factor *factor;
    bool exact;
} gram_task;

static void gram_rows(const void *job, range rows, double *sums, void *scratch) {
    const gram_task *task = job;
    const factor_workspace *workspace = task->factor->workspace;
    workspace->kernels->gram(task->factor->rows, workspace->stride, rows, task->exact, sums,
                             scratch);
}

void factor_gram(const dist_factor *factor, bool exact, double *gram) {
    const factor_workspace *workspace = factor->workspace;
    int64_t sum_count = (int64_t)workspace->stride * workspace->stride;
    double *totals = workspace_totals(workspace, sum_count);
    workspace_run(workspace, NULL, owned_rows(factor), gram_rows, &(gram_task){factor, exact},
                  sum_count);
    unpad_gram(workspace, totals, gram);
    all_reduce(workspace->matrix->comm, gram, (int64_t)workspace->k * workspace->k, MPI_DOUBLE,
               MPI_SUM);
}

static void rotate_rows(const void *job, range rows, double *sums, void *scratch) {
    const dist_factor *factor = job;
    const factor_workspace *workspace = factor->workspace;
    (void)sums;
    workspace->kernels->rotate(factor->rows, workspace->stride, rows, workspace->coefficients,
                               scratch);
}

void factor_rotate(const dist_factor *factor, const double *matrix) {
    load_coefficients(factor->workspace, matrix, 0, factor->workspace->k);
    workspace_run(factor->workspace, NULL, owned_rows(factor), rotate_rows, factor, 0);
}

static void measure_rows(const void *job, range rows, double *sums, void *scratch) {
    const product_task *task = job;
    entry_sums measured = task->kernels->measure(&task->job, rows, scratch);
    sums[0] += measured.cross;
    sums[1] += measured.log_term;
    sums[2] += measured.y_sum;
    sums[3] += measured.y_squares;
}

entry_sums dist_measure(const dist_factor *w, const dist_factor *h, bool with_loss) {
    const axis *a = factor_axis(w);
    product_task task = describe_product(h, w, w);
    task.job.with_loss = with_loss;
    double *totals = workspace_totals(w->workspace, 4);
    workspace_run(w->workspace, &a->x, (range){0, a->local}, measure_rows, &task, 4);
    all_reduce(w->workspace->matrix->comm, totals, 4, MPI_DOUBLE, MPI_SUM);
    return (entry_sums){totals[0], totals[1], totals[2], totals[3]};
}

void dist_load(const factor_workspace *workspace, int64_t *bytes_sent, double *imbalance) {
    const dist_matrix *matrix = workspace->matrix;
    const packed_rows *x = &matrix->axes[PARNMF_W].x;
    int64_t to_owner = matrix->missing ? system_size(workspace->k) : workspace->k;
    int64_t numbers_sent = 0, cost = x->offsets[x->rows];
    for (const axis *a = matrix->axes; a < matrix->axes + 2; a++) {
        numbers_sent += (a->local - a->owned) * to_owner + axis_copies(a) * workspace->k;
        cost += a->owned * workspace->k;
    }
    *bytes_sent = all_reduce_int64(matrix->comm, numbers_sent, MPI_MAX) *
                  (int64_t)real_size(matrix->precision);
    *imbalance = (double)all_reduce_int64(matrix->comm, cost, MPI_MAX) * comm_size(matrix->comm) /
                 (double)all_reduce_int64(matrix->comm, cost, MPI_SUM);
}
