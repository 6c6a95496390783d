#include "workflow/results/normalized.h"

#include "analysis/shares.h"

#include <math.h>

static const char lengths_attribute[] = "component_lengths";

static bool get_scaled(void *context, range rows, double *values, parnmf_error *error) {
    const struct scaled_factor *factor = context;
    if (!factor->stored.get(factor->stored.context, rows, values, error))
        return false;
    for (int64_t i = 0, k = factor->stored.k; i < rows.count; i++)
        for (int c = 0; c < k; c++)
            values[i * k + c] *= factor->scales[c];
    return true;
}

/* Weights from before the attribute was written have their shares by weight alone. */
static void read_lengths(const parnmf_model *weights, double *lengths) {
    const json_t *stored = json_object_get(weights->attributes, lengths_attribute);
    for (int c = 0; c < weights->contents.k; c++) {
        double length = json_number_value(json_array_get(stored, (size_t)c));
        lengths[c] = length > 0 ? length : 1;
    }
}

/* `sums` become the scales of W, and their inverses those of H. */
static void scale_factors(normalized_model *normalized, double *sums, double *inverses) {
    for (int c = 0; c < normalized->model->contents.k; c++) {
        if (fabs(sums[c] - 1) <= 1e-5) /* only rounding */
            sums[c] = 1;
        inverses[c] = sums[c] > 0 ? 1 / sums[c] : 0;
    }
    for (int which = PARNMF_W; which <= PARNMF_H; which++) {
        factor_source *factor = &normalized->factors[which];
        normalized->scaled[which] =
            (struct scaled_factor){*factor, which == PARNMF_W ? sums : inverses};
        factor->get = get_scaled;
        factor->context = &normalized->scaled[which];
    }
}

/* A transform has read H into memory, even if the model is in a file. */
static factor_source nearest_h(parnmf_model *model) {
    held_factor *held = &model->held[PARNMF_H];
    factor_source h = model->contents.h;
    if (held->values)
        h = (factor_source){h.comm, h.k, h.length, held->rows, get_held_rows, held};
    return h;
}

bool normalize_model(parnmf_job *job, parnmf_model *model, normalized_model *normalized) {
    const model_contents *contents = &model->contents;
    int64_t k = contents->k;
    double *lengths = allocate(3 * k, sizeof *lengths, &job->error);
    *normalized = (normalized_model){model, {contents->w, contents->h}, lengths};
    if (!job_agree(job))
        return false;
    double *sums = lengths + k, *inverses = sums + k;
    if (contents->kind == STORED_WEIGHTS)
        read_lengths(model, lengths);
    else if (measure_components(nearest_h(model), contents->loss, sums, lengths, &job->error) &&
             (contents->kind != STORED_MODEL || json_object_get(model->attributes, "fix")))
        scale_factors(normalized, sums, inverses);
    return !failed(&job->error);
}

void normalized_model_free(normalized_model *normalized) {
    release(&normalized->lengths);
}

/* Of a component as it is stored, which goes with the stored W. */
static double stored_length(const normalized_model *normalized, int c) {
    const double *sums = normalized->scaled[PARNMF_W].scales;
    return normalized->lengths[c] * (sums ? sums[c] : 1);
}

bool record_lengths(parnmf_job *job, parnmf_model *model, json_t *attributes) {
    if (model->contents.loss != PARNMF_FROBENIUS && !json_object_get(model->attributes, "fix"))
        return true;
    SCOPED_BY(normalized_model_free) normalized_model normalized = {0};
    if (!normalize_model(job, model, &normalized))
        return false;
    json_t *lengths = json_array();
    for (int c = 0; c < model->contents.k; c++)
        json_array_append_new(lengths, json_real(stored_length(&normalized, c)));
    return job_require(
        job, json_object_set_new(attributes, lengths_attribute, lengths) ? NULL : attributes);
}

parnmf_status parnmf_model_get_shares(parnmf_model *model, int64_t first, int64_t count,
                                      double *shares, parnmf_error *error) {
    parnmf_status status = parnmf_model_get(model, PARNMF_W, first, count, shares, error);
    if (status != PARNMF_OK)
        return status;
    parnmf_job *job = model->maker;
    SCOPED_BY(normalized_model_free) normalized_model normalized = {0};
    if (task_begin_briefly(job, true, "") && normalize_model(job, model, &normalized)) {
        int k = model->contents.k;
        for (int c = 0; c < k; c++)
            normalized.lengths[c] = stored_length(&normalized, c);
        for (int64_t i = 0; i < count; i++)
            weights_to_shares(k, shares + i * k, normalized.lengths, shares + i * k);
    }
    return task_end_quietly(job, error);
}
