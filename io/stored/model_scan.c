#include "io/stored/model_scan.h"

#include "comm/collective.h"

#include <math.h>

/* Parts that miss 1 by no more than rounding are left as they are stored. */
#define SUM_TOLERANCE 1e-5

static bool read_scaled(void *file, parnmf_factor which, range rows, double *values,
                        parnmf_error *error) {
    const scanned_model *model = file;
    if (!model_read_factor(&model->file, which, rows, values, error))
        return false;
    const double *scales = model->scales[which];
    for (int64_t i = 0, k = model->file.k; scales && i < rows.count; i++)
        for (int c = 0; c < k; c++)
            values[i * k + c] *= scales[c];
    return true;
}

static bool sum_parts(const scan_source *source, double *sums, parnmf_error *error) {
    SCOPED_BY(scan_close) factor_scan scan = scan_open(source, PARNMF_H, error);
    while (scan_next(&scan, error))
        for (int64_t j = 0; j < scan.rows.count; j++)
            for (int c = 0; c < source->k; c++)
                sums[c] += scan.values[j * source->k + c];
    if (!failed(error))
        all_reduce(source->comm, sums, source->k, MPI_DOUBLE, MPI_SUM);
    return !failed(error);
}

static bool find_scales(scanned_model *model, parnmf_error *error) {
    int k = model->file.k;
    SCOPED double *sums = allocate_zeroed(k, sizeof *sums, error);
    SCOPED double *inverses = allocate(k, sizeof *inverses, error);
    if (!sum_parts(&model->source, sums, error))
        return false;
    bool scaled_already = true;
    for (int c = 0; c < k; c++) {
        inverses[c] = sums[c] > 0 ? 1 / sums[c] : 0;
        scaled_already &= fabs(sums[c] - 1) <= SUM_TOLERANCE;
    }
    if (!scaled_already) {
        model->scales[PARNMF_W] = sums;
        model->scales[PARNMF_H] = inverses;
        sums = inverses = NULL;
    }
    return true;
}

bool scanned_model_open(MPI_Comm comm, const char *path, bool weights_too, scanned_model *model,
                        parnmf_error *error) {
    const model_file *file = &model->file;
    if (!(weights_too ? model_open_any : model_open)(comm, path, &model->file, error))
        return false;
    model->source = (scan_source){comm, file->k, {file->rows, file->cols}, read_scaled, model};
    bool finished = file->kind == STORED_MODEL || file->kind == STORED_WEIGHTS;
    return finished || find_scales(model, error);
}

void scanned_model_close(scanned_model *model) {
    release(&model->scales[PARNMF_W]);
    release(&model->scales[PARNMF_H]);
    model_close(&model->file);
}
