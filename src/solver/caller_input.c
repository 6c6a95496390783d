#include "solver/caller_input.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "solver/solver.h"

#include <math.h>

static bool check_structure(const parnmf_csr *x, int64_t first_row, parnmf_error *error) {
    if (x->rows < 0 || x->cols < 0 || (x->rows > 0 && (!x->offsets || x->offsets[0] != 0)))
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "X needs sizes of 0 or more, and offsets that begin at 0");
    for (int64_t row = 0; row < x->rows; row++)
        if (x->offsets[row + 1] < x->offsets[row])
            return fail(error, PARNMF_BAD_INPUT, "the offsets fall at row %lld (counting from 0)",
                        (long long)(first_row + row));
    if (x->rows > 0 && x->offsets[x->rows] > 0 &&
        (!x->columns32 == !x->columns64 || !x->values32 == !x->values64))
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "X needs one array of columns and one of values, each 32 or 64 bits wide");
    return true;
}

static bool check_entries(const csr *x, int64_t first_row, parnmf_error *error) {
    for (int64_t row = 0; row < x->rows; row++)
        for (int64_t p = x->offsets[row]; p < x->offsets[row + 1]; p++) {
            long long i = first_row + row, j = csr_column(x, p);
            double value = csr_value(x, p);
            if (j < 0 || j >= x->cols)
                return fail(error, PARNMF_BAD_INPUT,
                            "row %lld has the column %lld, but there are %lld (counting from 0)", i,
                            j, (long long)x->cols);
            if (!(value >= 0 && value < HUGE_VAL))
                return fail(error, PARNMF_BAD_INPUT,
                            "row %lld, column %lld (counting from 0) is %g: values must be finite "
                            "and not negative",
                            i, j, value);
        }
    return true;
}

static bool copy_canonical(csr *x, int64_t first_row, int threads, parnmf_error *error) {
    /* Duplicates may add up to infinity. */
    return csr_copy(x, csr_precision(x), threads, x, error) &&
           csr_canonicalize(x, threads, error) &&
           (csr_is_clean(x, threads) || check_entries(x, first_row, error));
}

bool accept_rows(MPI_Comm comm, const parnmf_csr *x, int threads, caller_rows *rows,
                 parnmf_error *error) {
    static const int64_t no_rows[] = {0};
    int64_t first_row = sum_below(comm, x->rows);
    if (all_reduce_int64(comm, x->cols, MPI_MAX) != x->cols)
        record_failure(error, PARNMF_BAD_ARGUMENT, "the ranks disagree on the number of columns");
    csr local = {x->rows,
                 x->cols,
                 (int64_t *)(x->rows > 0 ? x->offsets : no_rows),
                 (int32_t *)x->columns32,
                 (int64_t *)x->columns64,
                 (float *)x->values32,
                 (double *)x->values64};
    if (check_structure(x, first_row, error) && !csr_is_clean(&local, threads) &&
        check_entries(&local, first_row, error)) {
        rows->copied = true;
        copy_canonical(&local, first_row, threads, error);
    }
    rows->block.local = local;
    if (!agree(comm, error))
        return false;
    rows->block = row_block_stack(comm, local);
    return true;
}

void caller_rows_free(caller_rows *rows) {
    if (rows->copied)
        row_block_free(&rows->block);
}

bool accept_options(MPI_Comm comm, const parnmf_options *o, parnmf_error *error) {
    typedef struct {
        const char *name;
        double value;
    } setting;
    const setting settings[] = {{"k", o->k},
                                {"loss", o->loss},
                                {"solver", o->solver},
                                {"init", o->init},
                                {"precision", o->precision},
                                {"max_iter", o->max_iter},
                                {"seed", (double)(o->seed >> 32)},
                                {"seed", (uint32_t)o->seed},
                                {"tol", o->tol},
                                {"l1_w", o->l1_w},
                                {"l1_h", o->l1_h},
                                {"l2_w", o->l2_w},
                                {"l2_h", o->l2_h},
                                {"svd_bound", o->svd_bound},
                                {"grid_rows", o->grid_rows},
                                {"grid_cols", o->grid_cols},
                                {"start_w", o->start_w != NULL},
                                {"start_h", o->start_h != NULL}};
    solver_check_options(o, comm_size(comm), error);
    if (o->start_w && !o->start_h)
        record_failure(error, PARNMF_BAD_ARGUMENT, "start_w needs start_h");
    double first[LENGTH_OF(settings)];
    for (int i = 0; i < LENGTH_OF(settings); i++)
        first[i] = settings[i].value;
    broadcast(comm, 0, first, 1, sizeof first);
    for (int i = 0; i < LENGTH_OF(settings); i++)
        if (first[i] != settings[i].value)
            record_failure(error, PARNMF_BAD_ARGUMENT, "ranks 0 and %d differ in the option %s",
                           comm_rank(comm), settings[i].name);
    return agree(comm, error);
}

bool check_slabs(MPI_Comm comm, const parnmf_slab *slab, const char *name, int64_t length,
                 parnmf_error *error) {
    int64_t below = sum_below(comm, slab->count);
    int64_t total = all_reduce_int64(comm, slab->count, MPI_SUM);
    if (slab->count < 0 || (slab->count > 0 && (slab->first != below || !slab->values)))
        record_failure(error, PARNMF_BAD_ARGUMENT, "the slabs of %s must tile it, in rank order",
                       name);
    if (total != length)
        record_failure(error, PARNMF_BAD_INPUT, "%s is %lld long, but the matrix needs %lld", name,
                       (long long)total, (long long)length);
    return agree(comm, error);
}
