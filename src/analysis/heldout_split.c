#include "analysis/heldout.h"

#include "analysis/median.h"
#include "analysis/row_sample.h"
#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"

/* A fifth of the rows is held out; of a large matrix less, since every rank gets a copy. */
enum { LEAST_STRIDE = 5, AMPLE_ROWS = 20000, AMPLE_ENTRIES = 4000000, ENOUGH_ROWS = 200 };

/* Fewer if that leaves a fold with one column, whose sum gives it away. */
enum { COLUMN_FOLDS = 5 };

/* Coordinates below the seed that no row or restart has. */
enum { ROW_DRAWS = -2, COLUMN_DRAWS = -3 };

typedef struct {
    int64_t place, column;
    double value;
} heldout_entry;

typedef struct {
    double rows, sum;
} column_use;

typedef struct {
    double rows;
    uint64_t draw;
    int64_t column;
} ranked_column;

static row_sample choose_rows(const row_block *x, int64_t seed) {
    int64_t stride =
        max64(x->rows / AMPLE_ROWS, min64(x->entries / AMPLE_ENTRIES, x->rows / ENOUGH_ROWS));
    stride = max64(stride, min64(LEAST_STRIDE, max64(2, x->rows)));
    return row_sample_every(stride, x->rows, random_key((uint64_t)seed, ROW_DRAWS));
}

int64_t heldout_row_count(const row_block *x) {
    return x->local.missing ? x->rows : choose_rows(x, 0).count;
}

int64_t training_row_count(const row_block *x) {
    return x->local.missing ? x->rows : x->rows - heldout_row_count(x);
}

static bool copy_training_rows(const row_block *x, const row_sample *held, csr *kept,
                               parnmf_error *error) {
    const csr *all = &x->local;
    if (!csr_allocate(kept, all->rows, x->cols, csr_entries(all), csr_precision(all), error))
        return false;
    int64_t rows = 0, entries = 0;
    for (int64_t row = 0; row < all->rows; row++) {
        if (row_is_sampled(held, x->first_row + row))
            continue;
        for (int64_t p = all->offsets[row]; p < all->offsets[row + 1]; p++)
            csr_set(kept, entries++, csr_column(all, p), csr_value(all, p));
        kept->offsets[++rows] = entries;
    }
    kept->rows = rows;
    return true;
}

static void count_use(const row_block *training, column_use *use) {
    const csr *local = &training->local;
    for (int64_t p = 0; p < csr_entries(local); p++) {
        column_use *column = &use[csr_column(local, p)];
        column->rows++;
        column->sum += csr_value(local, p);
    }
    all_reduce(training->comm, use, 2 * training->cols, MPI_DOUBLE, MPI_SUM);
}

static void fill_background(const column_use *use, int64_t cols, double *background) {
    double total = 0;
    for (int64_t j = 0; j < cols; j++)
        total += use[j].sum;
    for (int64_t j = 0; j < cols; j++)
        background[j] = total > 0 ? use[j].sum / total : 0;
}

static int by_use(const void *left, const void *right) {
    const ranked_column *a = left, *b = right;
    if (a->rows != b->rows)
        return a->rows > b->rows ? -1 : 1;
    return (a->draw > b->draw) - (a->draw < b->draw);
}

/* Round-robin in order of use, so that no fold gets several of the commonest terms. */
static bool assign_folds(const column_use *use, int64_t cols, int64_t seed, heldout_set *set,
                         parnmf_error *error) {
    SCOPED ranked_column *ranked = allocate(cols, sizeof *ranked, error);
    if (!ranked)
        return false;
    uint64_t key = random_key((uint64_t)seed, COLUMN_DRAWS);
    for (int64_t j = 0; j < cols; j++)
        ranked[j] = (ranked_column){use[j].rows, random_key(key, j), j};
    qsort(ranked, (size_t)cols, sizeof *ranked, by_use);
    for (int64_t i = 0; i < cols; i++)
        set->fold[ranked[i].column] = (uint8_t)(i % set->folds);
    return true;
}

/* A column that training never saw is dropped: no model can predict it. */
static heldout_entry *gather_entries(const row_block *x, const row_sample *held,
                                     const column_use *use, int64_t *total, parnmf_error *error) {
    const csr *local = &x->local;
    SCOPED heldout_entry *own = NULL;
    int64_t count = 0, capacity = 0;
    for (int64_t row = 0; row < local->rows; row++) {
        int64_t first = local->offsets[row], end = local->offsets[row + 1];
        if (!row_is_sampled(held, x->first_row + row) ||
            !reserve(&own, &capacity, count + end - first, sizeof *own, error))
            continue;
        for (int64_t p = first; p < end; p++)
            if (use[csr_column(local, p)].rows > 0)
                own[count++] = (heldout_entry){(x->first_row + row) / held->stride,
                                               csr_column(local, p), csr_value(local, p)};
    }
    return all_gather(x->comm, own, count, sizeof *own, total, error);
}

static bool gather_rows(const row_block *x, const row_sample *held, const column_use *use,
                        csr *rows, parnmf_error *error) {
    int64_t count = 0;
    SCOPED heldout_entry *entries = gather_entries(x, held, use, &count, error);
    if (!entries || !csr_allocate(rows, held->count, x->cols, count, PARNMF_DOUBLE, error))
        return false;
    int64_t p = 0;
    for (int64_t place = 0; place < held->count; place++) {
        for (; p < count && entries[p].place == place; p++)
            csr_set(rows, p, entries[p].column, entries[p].value);
        rows->offsets[place + 1] = p;
    }
    return true;
}

static double row_norm(const csr *rows, int64_t row) {
    double norm = 0;
    for (int64_t p = rows->offsets[row]; p < rows->offsets[row + 1]; p++)
        norm = hypot(norm, rows->values64[p]);
    return norm;
}

/* No row may count for more than the median one, or a few long documents would decide it all. */
static bool cap_heavy_rows(const csr *rows, parnmf_error *error) {
    SCOPED double *norms = allocate(rows->rows, sizeof *norms, error);
    if (!norms)
        return false;
    int64_t filled = 0;
    for (int64_t row = 0; row < rows->rows; row++)
        if (rows->offsets[row + 1] > rows->offsets[row])
            norms[filled++] = row_norm(rows, row);
    double cap = sort_for_median(norms, filled);
    for (int64_t row = 0; row < rows->rows; row++) {
        double norm = row_norm(rows, row);
        for (int64_t p = rows->offsets[row]; norm > cap && p < rows->offsets[row + 1]; p++)
            rows->values64[p] *= cap / norm;
    }
    return true;
}

bool heldout_split(const row_block *x, int64_t seed, heldout_set *set, row_block *training,
                   parnmf_error *error) {
    if (x->local.missing)
        return heldout_cells_split(x, seed, &set->cells, training, error);
    row_sample held = choose_rows(x, seed);
    *set = (heldout_set){.comm = x->comm, .folds = (int)min64(COLUMN_FOLDS, max64(2, x->cols / 2))};
    set->background = allocate(x->cols, sizeof *set->background, error);
    set->fold = allocate(x->cols, sizeof *set->fold, error);
    SCOPED column_use *use = allocate_zeroed(x->cols, sizeof *use, error);
    copy_training_rows(x, &held, &training->local, error);
    if (!agree(x->comm, error))
        return false;
    *training = row_block_stack(x->comm, training->local);
    count_use(training, use);
    fill_background(use, x->cols, set->background);
    assign_folds(use, x->cols, seed, set, error);
    if (gather_rows(x, &held, use, &set->rows, error))
        cap_heavy_rows(&set->rows, error);
    return agree(x->comm, error);
}

void heldout_free(heldout_set *set) {
    csr_free(&set->rows);
    row_block_free(&set->cells.held);
    free(set->cells.units);
    free(set->background);
    free(set->fold);
    *set = (heldout_set){0};
}
