/* An iteration on a streamed X, which is a pass over its rows. A block's W is solved for the fixed
 * H, adds to the sums from which H's half-step is taken, and is dropped (Mairal and others, 2010):
 *
 *     Frobenius:  X'W and W'W                 KL:  (X / WH)'W and the column sums of W
 *
 * So H is all that a pass hands on to the next. */
#include "solver/fit.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "solver/conditioning.h"
#include "sparse/packing.h"
#include "sparse/row_scan.h"

#include <math.h>
#include <string.h>

typedef struct {
    nmf_solver *s;
    solve_job solving;
    int32_t *labels;      /* each column's local index */
    dist_factor products; /* H's, with ghosts */
    double *w_totals;     /* as dist_keep_rows pads them */
    double log_term;      /* of entry_sums */
    double earlier_loss;  /* what rows from before an update add to loss->evaluate */
} pass;

static void pass_free(pass *p) {
    free(p->labels);
    free(p->w_totals);
    factor_destroy(&p->products);
}

typedef struct {
    packed_rows by_row, by_column;
    double *row_units;
    char *w;
} block;

static void block_free(block *b) {
    packed_free(&b->by_row);
    packed_free(&b->by_column);
    free(b->row_units);
    free(b->w);
}

static bool load_block(const pass *p, csr x, block *b, parnmf_error *error) {
    const dist_matrix *matrix = p->s->matrix;
    b->w = allocate(x.rows, p->s->workspace.row_bytes, error);
    b->row_units = allocate(x.rows, sizeof *b->row_units, error);
    if (!packed_allocate_like(&b->by_row, matrix->precision, x.rows, x.offsets, error) ||
        failed(error))
        return false;
    for (int64_t row = 0; row < x.rows; row++)
        b->row_units[row] = 1;
    const packed_rows packed = b->by_row;
    const int32_t *labels = p->labels;
    double scale = 1 / matrix->unit;
#pragma omp parallel for num_threads(matrix->threads) firstprivate(x, packed, labels, scale)
    for (int64_t e = 0; e < csr_entries(&x); e++)
        packed_set(&packed, e, (uint32_t)labels[csr_column(&x, e)], csr_value(&x, e) * scale);
    return packed_transpose(&b->by_row, matrix->axes[PARNMF_H].local, matrix->threads,
                            &b->by_column, error);
}

typedef struct {
    const kernel_table *kernels;
    solve_job solving;
    update_job summing;
    product_job multiplying;
    void *products;
} block_task;

static void solve_rows(const void *job, range rows, double *sums, void *scratch) {
    const block_task *task = job;
    factor_sums padded = factor_sums_at(sums, task->solving.product.stride, true);
    task->kernels->solve(&task->solving, rows, scratch);
    task->kernels->update(&task->summing, rows,
                          &(update_sums){0, padded.components[0], padded.gram}, scratch);
}

static void multiply_columns(const void *job, range columns, double *sums, void *scratch) {
    const block_task *task = job;
    *sums += task->kernels->accumulate(&task->multiplying, columns, task->products, scratch);
}

static void add_block(pass *p, const block *b) {
    const factor_workspace *workspace = &p->s->workspace;
    bool with_gram = p->s->loss->uses_gram;
    block_task task = {.kernels = workspace->kernels,
                       .solving = p->solving,
                       .summing = {.product = p->solving.product,
                                   .rule = RULE_KEEP,
                                   .current = b->w,
                                   .extrapolated = b->w,
                                   .with_gram = with_gram},
                       .multiplying = {.k = workspace->k,
                                       .stride = workspace->stride,
                                       .x = &b->by_column,
                                       .fixed = b->w,
                                       .moving = with_gram ? NULL : p->solving.product.fixed,
                                       .with_loss = !with_gram},
                       .products = p->products.rows};
    task.solving.product.x = &b->by_row;
    task.solving.row_units = b->row_units;
    task.solving.solutions = b->w;
    int64_t count = factor_sums_size(workspace->stride, with_gram);
    const double *totals = workspace_totals(workspace, count);
    workspace_run(workspace, &b->by_row, (range){0, b->by_row.rows}, solve_rows, &task, count);
    for (int64_t i = 0; i < count; i++)
        p->w_totals[i] += totals[i];
    totals = workspace_totals(workspace, 1);
    workspace_run(workspace, &b->by_column, (range){0, b->by_column.rows}, multiply_columns, &task,
                  1);
    p->log_term += *totals;
}

/* Rows need be solved only roughly, since their errors average out in the sums. A few steps leave
 * their weights as even as tempering would. */
static void pose_rows(pass *p, parnmf_error *error) {
    nmf_solver *s = p->s;
    const factor_workspace *workspace = &s->workspace;
    const double *gram = s->sides[PARNMF_H].sums.gram;
    pose_row_problem(s, PARNMF_W, true);
    p->solving = (solve_job){
        .product = {workspace->k, workspace->stride, .fixed = extrapolated(s, PARNMF_H)->rows},
        .loss = s->options.loss,
        .problem = load_row_problem(workspace, gram, s->linear, s->quadratic),
        .penalty_unit = 1,
        .tol = gram ? 0.03 / steps_to_go(gram, workspace->k, workspace->k, error) : 0.1,
        .max_iter = s->tempering ? 3 : 30};
}

static bool sum_over_rows(pass *p, parnmf_error *error) {
    nmf_solver *s = p->s;
    const axis *columns = &s->matrix->axes[PARNMF_H];
    p->labels = allocate_zeroed(columns->length, sizeof *p->labels, error);
    p->w_totals =
        allocate_zeroed(factor_sums_size(s->workspace.stride, true), sizeof(double), error);
    if (factor_create(&p->products, &s->workspace, PARNMF_H, true, error))
        factor_clear(&p->products);
    for (int32_t j = 0; p->labels && j < columns->local; j++)
        p->labels[columns->global_index[j]] = j;
    pose_rows(p, error);
    if (s->earlier.learnt && agree(s->matrix->comm, error))
        p->earlier_loss = begin_with_earlier_products(s, p->labels, &p->products);
    SCOPED_BY(row_scan_close)
    row_scan scan = row_scan_open(s->matrix->streamed, s->workspace.stride / 2);
    while (row_scan_next(&scan, error)) {
        SCOPED_BY(block_free) block b = {0};
        if (load_block(p, scan.rows, &b, error))
            add_block(p, &b);
    }
    if (!agree(s->matrix->comm, error))
        return false;
    reduce_padded_sums(&s->workspace, p->w_totals, &s->sides[PARNMF_W].sums);
    if (s->earlier.learnt)
        add_earlier_sums(s);
    factor_sum_ghosts(&p->products);
    p->log_term = all_reduce_double(s->matrix->comm, p->log_term, MPI_SUM);
    return true;
}

/* A pass costs too much to wait for a level window, and its start is close to the optimum. So the
 * passes end once the last has gained little, or the gains fall so fast that the rest would. The
 * first gains fall faster than those to come. Under KL, one more half-step has been taken than has
 * been judged. */
static bool little_is_left(const nmf_solver *s) {
    const double least_rate = 0.25;
    const convergence_state *c = &s->convergence;
    double little = 4 * s->options.tol * objective_scale(c->objective, s->baseline);
    double gain = c->window[1] - c->window[0], left = gain;
    double rate = gain / (c->window[2] - c->window[1]);
    if (rate > 0 && rate < 0.5) {
        rate = fmax(rate, least_rate);
        left *= rate * (s->loss->stores_products ? rate : 1) / (1 - rate);
    }
    return s->options.tol > 0 && !c->exact && !c->overshot && left <= little;
}

/* Under KL the loss comes with the products, and so is that of H before its half-step. */
bool take_pass(nmf_solver *s, parnmf_error *error) {
    convergence_state *convergence = &s->convergence;
    bool repaired = repair_components(s);
    if (repaired || convergence->overshot)
        reset_extrapolation(s, PARNMF_H);
    SCOPED_BY(pass_free) pass p = {.s = s};
    if (!sum_over_rows(&p, error))
        return false;
    double loss_before = s->loss->evaluate(s) + p.log_term;
    bool extrapolates = convergence->iterations > 0 && !repaired;
    take_half_step(s, PARNMF_H,
                   (step_style){.momentum = extrapolates ? convergence->momentum : 0,
                                .products = &p.products});
    double loss = s->loss->stores_products ? loss_before : s->loss->evaluate(s);
    if (!judge_iteration(s, loss + p.earlier_loss, error))
        return false;
    convergence->converged |= little_is_left(s);
    return true;
}
