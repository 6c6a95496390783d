#include "sparse/unknown.h"

#include "comm/collective.h"

#include <math.h>

void mark_unknown(csr *rows) {
    const csr x = *rows;
    int64_t kept = 0, p = 0;
    for (int64_t row = 0; row < x.rows; row++) {
        for (int64_t end = x.offsets[row + 1]; p < end; p++) {
            double value = csr_value(&x, p);
            csr_set(&x, kept, csr_column(&x, p), isnan(value) || value == 0 ? 0 : value);
            kept += x.missing == PARNMF_MISSING_ABSENT ? !isnan(value) : value != 0;
        }
        x.offsets[row + 1] = kept;
    }
}

void restore_nans(csr *rows) {
    for (int64_t p = 0; rows->missing == PARNMF_MISSING_NAN && p < csr_entries(rows); p++)
        if (csr_value(rows, p) == 0)
            csr_set(rows, p, csr_column(rows, p), NAN);
}

double count_known(const row_block *x) {
    const csr own = x->local;
    if (own.missing == PARNMF_MISSING_ABSENT)
        return (double)x->entries;
    int64_t unknown = 0;
    for (int64_t p = 0, end = own.missing ? csr_entries(&own) : 0; p < end; p++)
        unknown += csr_value(&own, p) == 0;
    return (double)x->rows * (double)x->cols - (double)all_reduce_int64(x->comm, unknown, MPI_SUM);
}

/* Returns how many cells it listed. With no arrays in `known`, it only counts them. */
static int64_t list_known(const csr *x, const csr *known) {
    int64_t listed = 0;
    for (int64_t row = 0, p = 0; row < x->rows; row++) {
        for (int64_t column = 0; column < x->cols; column++) {
            bool stored = p < x->offsets[row + 1] && csr_column(x, p) == column;
            double value = stored ? csr_value(x, p++) : 0;
            bool is_known = !stored || value > 0;
            if (is_known && known->offsets)
                csr_set(known, listed, column, value);
            listed += is_known;
        }
        if (known->offsets)
            known->offsets[row + 1] = listed;
    }
    return listed;
}

bool list_known_if_fewer(row_block *x, parnmf_error *error) {
    const csr *own = &x->local;
    if (own->missing != PARNMF_MISSING_NAN ||
        2 * count_known(x) >= (double)x->rows * (double)x->cols)
        return true;
    csr known = {0};
    if (csr_allocate(&known, own->rows, own->cols, list_known(own, &known), csr_precision(own),
                     error))
        list_known(own, &known);
    known.missing = PARNMF_MISSING_ABSENT;
    row_block_free(x);
    x->local = known;
    if (!agree(x->comm, error))
        return false;
    *x = row_block_stack(x->comm, known);
    return true;
}
