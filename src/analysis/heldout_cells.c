#include "analysis/heldout.h"

#include "analysis/solving_options.h"
#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "solver/loss.h"
#include "sparse/unknown.h"

#include <math.h>

/* A tenth of the known cells is held out. Less is, if that would be more than X has entries, or
 * than a score needs. */
enum { LEAST_STRIDE = 10, AMPLE_CELLS = 4000000 };

/* Under KL a prediction of 0 would cost without bound. This share of the value is the least. */
#define LEAST_PREDICTION 1e-3

typedef struct {
    const csr *all;
    csr *training, *held;
    int64_t stride;
} cell_split;

static void append(const csr *rows, int64_t row, int64_t column, double value) {
    csr_set(rows, rows->offsets[row + 1]++, column, value);
}

/* Copies the entries from p on that lie before the column. Returns the first that does not. */
static int64_t train_before(const cell_split *s, int64_t row, int64_t p, int64_t column) {
    for (; p < s->all->offsets[row + 1] && csr_column(s->all, p) < column; p++)
        append(s->training, row, csr_column(s->all, p), csr_value(s->all, p));
    return p;
}

/* Draws one from each run of `stride` candidates: the row's entries if only those are known, and
 * otherwise its columns. */
static void split_row(const cell_split *s, int64_t row, uint64_t key) {
    const csr *x = s->all;
    bool listed = x->missing == PARNMF_MISSING_ABSENT;
    int64_t first = x->offsets[row], end = x->offsets[row + 1], p = first;
    int64_t candidates = listed ? end - first : x->cols;
    s->training->offsets[row + 1] = s->training->offsets[row];
    s->held->offsets[row + 1] = s->held->offsets[row];
    for (int64_t run = 0; run < candidates; run += s->stride) {
        int64_t place = run + (int64_t)(random_key(key, run) % (uint64_t)s->stride);
        if (place >= candidates)
            break;
        int64_t column = listed ? csr_column(x, first + place) : place;
        p = train_before(s, row, p, column);
        bool stored = p < end && csr_column(x, p) == column;
        double value = stored ? csr_value(x, p++) : 0;
        if (!listed)
            append(s->training, row, column, 0);
        if (listed || !stored || value > 0)
            append(s->held, row, column, value);
    }
    train_before(s, row, p, x->cols);
}

bool heldout_cells_split(const row_block *x, int64_t seed, heldout_cells *cells,
                         row_block *training, parnmf_error *error) {
    const csr *own = &x->local;
    double most = (double)max64(1, min64(x->entries, AMPLE_CELLS));
    cell_split s = {own, &training->local, &cells->held.local,
                    (int64_t)fmax(LEAST_STRIDE, count_known(x) / most)};
    bool listed = own->missing == PARNMF_MISSING_ABSENT;
    int64_t drawn = 0;
    for (int64_t row = 0; row < own->rows; row++)
        drawn += divide_up(listed ? own->offsets[row + 1] - own->offsets[row] : x->cols, s.stride);
    csr_allocate(s.held, own->rows, x->cols, drawn, csr_precision(own), error);
    csr_allocate(s.training, own->rows, x->cols, csr_entries(own) + (listed ? 0 : drawn),
                 csr_precision(own), error);
    if (!agree(x->comm, error))
        return false;
    s.training->missing = own->missing;
    for (int64_t row = 0; row < own->rows; row++)
        split_row(&s, row, random_key((uint64_t)seed, x->first_row + row));
    cells->held = row_block_stack(x->comm, *s.held);
    *training = row_block_stack(x->comm, *s.training);
    return true;
}

static double cell_loss(const loss_operations *loss, double x, double y) {
    y = loss->uses_log_term ? fmax(y, LEAST_PREDICTION * x) : y;
    double log_term = loss->uses_log_term && x > 0 ? x * log(x / y) : 0;
    return loss->from_sums(&(model_sums){x, x * x, y, y * y, {x * y, log_term}});
}

/* A new array, with a number for each of this rank's held cells; NULL on all ranks on failure. */
static double *predict(const row_block *held, const nmf_solver *solver, int64_t k,
                       parnmf_error *error) {
    const csr *own = &held->local;
    SCOPED double *w = allocate(own->rows * k, sizeof *w, error);
    SCOPED double *h = allocate(own->cols * k, sizeof *h, error);
    double *y = allocate_zeroed(csr_entries(own), sizeof *y, error);
    if (!agree(held->comm, error) ||
        !factor_get_rows(solver_factor(solver, PARNMF_W), (range){held->first_row, own->rows}, w,
                         error) ||
        !factor_get_rows(solver_factor(solver, PARNMF_H), (range){0, own->cols}, h, error))
        release(&y);
    for (int64_t row = 0; y && row < own->rows; row++)
        for (int64_t p = own->offsets[row]; p < own->offsets[row + 1]; p++)
            for (int64_t c = 0; c < k; c++)
                y[p] += w[row * k + c] * h[csr_column(own, p) * k + c];
    return y;
}

bool heldout_cells_score(const heldout_cells *cells, const nmf_solver *solver,
                         const parnmf_options *options, heldout_loss *loss, parnmf_error *error) {
    const csr *own = &cells->held.local;
    SCOPED double *y = predict(&cells->held, solver, options->k, error);
    if (!y)
        return false;
    *loss = (heldout_loss){0};
    for (int64_t row = 0; row < own->rows; row++)
        for (int64_t p = own->offsets[row]; p < own->offsets[row + 1]; p++)
            loss->batch[(cells->held.first_row + row) % HELDOUT_BATCHES] +=
                cell_loss(loss_operations_for(options->loss), csr_value(own, p) / cells->units[p],
                          y[p] / cells->units[p]);
    all_reduce(cells->held.comm, loss->batch, HELDOUT_BATCHES, MPI_DOUBLE, MPI_SUM);
    return true;
}

/* A cell is measured in units of its expected size, or of X's mean if that is more. Otherwise a
 * few heavy rows and columns would decide it all. */
bool heldout_cells_find_baseline(heldout_cells *cells, const dist_matrix *training,
                                 const parnmf_options *fitting, parnmf_error *error) {
    parnmf_options options = solving_options(fitting);
    options.k = 1;
    options.loss = fitting->loss;
    options.missing = fitting->missing;
    SCOPED_BY(solver_destroy) nmf_solver *solver = solver_create(training, &options, error);
    if (!solver || !solver_start(solver, error) || !solver_run(solver, error) ||
        !solver_finish(solver, error) || !(cells->units = predict(&cells->held, solver, 1, error)))
        return false;
    for (int64_t p = 0; p < csr_entries(&cells->held.local); p++)
        cells->units[p] = fmax(cells->units[p], mean_value(training) * training->unit);
    if (!heldout_cells_score(cells, solver, &options, &cells->baseline, error))
        return false;
    if (heldout_total(&cells->baseline) <= ROUNDING_LOSS * (double)cells->held.entries)
        cells->baseline = (heldout_loss){0};
    return true;
}
