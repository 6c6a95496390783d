#include "workflow/results/normalized.h"

#include "analysis/shares.h"

#include <math.h>

static bool get_scaled(void *context, range rows, double *values, parnmf_error *error) {
    const struct scaled_factor *factor = context;
    if (!factor->stored.get(factor->stored.context, rows, values, error))
        return false;
    for (int64_t i = 0, k = factor->stored.k; i < rows.count; i++)
        for (int c = 0; c < k; c++)
            values[i * k + c] *= factor->scales[c];
    return true;
}

bool normalize_model(parnmf_job *job, const parnmf_model *model, normalized_model *normalized) {
    factor_source h = model->contents.h;
    *normalized = (normalized_model){.factors = {model->contents.w, h}};
    if (model->contents.kind == STORED_MODEL || model->contents.kind == STORED_WEIGHTS)
        return true;
    double *sums = allocate_zeroed(h.k, sizeof *sums, &job->error);
    double *inverses = allocate(h.k, sizeof *inverses, &job->error);
    for (int which = PARNMF_W; which <= PARNMF_H; which++) {
        factor_source *factor = &normalized->factors[which];
        normalized->scaled[which] =
            (struct scaled_factor){*factor, which == PARNMF_W ? sums : inverses};
        factor->get = get_scaled;
        factor->context = &normalized->scaled[which];
    }
    SCOPED_BY(scan_close) factor_scan scan = scan_open(h, &job->error);
    while (scan_next(&scan, &job->error))
        add_rows(h.k, scan.rows.count, scan.values, sums);
    if (failed(&job->error))
        return false;
    all_reduce(h.comm, sums, h.k, MPI_DOUBLE, MPI_SUM);
    for (int c = 0; c < h.k; c++) {
        if (fabs(sums[c] - 1) <= 1e-5) /* only rounding */
            sums[c] = 1;
        inverses[c] = sums[c] > 0 ? 1 / sums[c] : 0;
    }
    return true;
}

void normalized_model_free(normalized_model *normalized) {
    release(&normalized->scaled[PARNMF_W].scales);
    release(&normalized->scaled[PARNMF_H].scales);
}
