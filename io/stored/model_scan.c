#include "io/stored/model_scan.h"

#include "analysis/shares.h"
#include "comm/collective.h"

#include <math.h>

/* Components that miss 1 by no more than rounding are left as they are stored. */
#define SUM_TOLERANCE 1e-5

static bool read_scaled(const scanned_model *model, parnmf_factor which, range rows, double *values,
                        parnmf_error *error) {
    if (!model_read_factor(&model->file, which, rows, values, error))
        return false;
    const double *scales = model->scales[which];
    for (int64_t i = 0, k = model->file.k; scales && i < rows.count; i++)
        for (int c = 0; c < k; c++)
            values[i * k + c] *= scales[c];
    return true;
}

static bool get_w(void *model, range rows, double *values, parnmf_error *error) {
    return read_scaled(model, PARNMF_W, rows, values, error);
}

static bool get_h(void *model, range columns, double *values, parnmf_error *error) {
    return read_scaled(model, PARNMF_H, columns, values, error);
}

static bool sum_components(factor_source h, double *sums, parnmf_error *error) {
    SCOPED_BY(scan_close) factor_scan scan = scan_open(h, error);
    while (scan_next(&scan, error))
        add_rows(h.k, scan.rows.count, scan.values, sums);
    if (!failed(error))
        all_reduce(h.comm, sums, h.k, MPI_DOUBLE, MPI_SUM);
    return !failed(error);
}

static bool find_scales(scanned_model *model, parnmf_error *error) {
    int k = model->file.k;
    SCOPED double *sums = allocate_zeroed(k, sizeof *sums, error);
    SCOPED double *inverses = allocate(k, sizeof *inverses, error);
    if (!sum_components(model->factors[PARNMF_H], sums, error))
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
    model->factors[PARNMF_W] = source_anywhere(comm, file->k, file->rows, get_w, model);
    model->factors[PARNMF_H] = source_anywhere(comm, file->k, file->cols, get_h, model);
    bool finished = file->kind == STORED_MODEL || file->kind == STORED_WEIGHTS;
    return finished || find_scales(model, error);
}

void scanned_model_close(scanned_model *model) {
    release(&model->scales[PARNMF_W]);
    release(&model->scales[PARNMF_H]);
    model_close(&model->file);
}

bool model_rank_terms(const model_file *model, top_k *terms, parnmf_error *error) {
    int64_t step = min64(model->cols, scan_step_rows(1));
    SCOPED double *weights = allocate(step, sizeof *weights, error);
    for (int c = 0; c < terms->k; c++)
        for (int64_t first = 0; first < model->cols; first += step) {
            range columns = {first, min64(step, model->cols - first)};
            if (!h5_read_block(&model->h, (range){c, 1}, columns, H5T_NATIVE_DOUBLE, weights,
                               error))
                return false;
            for (int64_t j = 0; j < columns.count; j++)
                if (weights[j] >= terms->bars[c])
                    top_k_offer(terms, c, (top_entry){weights[j], weights[j], .row = first + j});
        }
    return top_k_finish(MPI_COMM_SELF, terms, error);
}
