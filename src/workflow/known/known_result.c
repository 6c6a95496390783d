/* What known components add to a finished model. */
#include "workflow/known/known.h"

#include "analysis/shares.h"

#include <string.h>

bool restore_given_values(parnmf_job *job, parnmf_model *model, parnmf_known known) {
    if (known.fixed == 0)
        return true;
    if (!model_components(job, model, &(parnmf_parts){0}))
        return false;
    held_factor *h = &model->held[PARNMF_H];
    bool needs_double = false;
    for (int c = 0; c < known.fixed; c++) {
        double sum = 0;
        for (int64_t j = 0; j < h->rows.count; j++) {
            double value = h->values[j * h->k + c] = known.h[j * (known.fixed + known.seeded) + c];
            needs_double |= (double)(float)value != value;
            sum += value;
        }
        if (model->penalty) { /* of a consensus, where it is for a component of sum 1 */
            sum = all_reduce_double(job->comm, sum, MPI_SUM);
            model->penalty[c] *= sum;
            model->penalty[h->k + c] *= sum * sum;
            model->penalty[prior_place(h->k) + c] /= sum;
        }
    }
    if (all_reduce_int64(job->comm, needs_double, MPI_MAX))
        model->contents.precision = PARNMF_DOUBLE;
    model->contents.h = source_in_held(h, model->contents.h.length);
    return true;
}

static bool sum_weights(factor_source w, double *sums, parnmf_error *error) {
    SCOPED_BY(scan_close) factor_scan scan = scan_open(w, error);
    while (scan_next(&scan, error))
        add_rows(w.k, scan.rows.count, scan.values, sums);
    if (!failed(error))
        all_reduce(w.comm, sums, w.k, MPI_DOUBLE, MPI_SUM);
    return !failed(error);
}

typedef struct {
    double words, shares;
} seed_tally;

/* Component c explains the share w_sums[c] h[c] / sum(w_sums h) of a term with the weights h. */
static void tally_seeds(const held_factor *h, parnmf_known known, const double *w_sums,
                        seed_tally *tallies) {
    for (int64_t j = 0; j < h->rows.count; j++) {
        const double *weights = h->values + j * h->k;
        const double *is_seed = known.h + j * (known.fixed + known.seeded);
        double total = 0;
        for (int c = 0; c < h->k; c++)
            total += w_sums[c] * weights[c];
        for (int c = known.fixed; c < known.fixed + known.seeded; c++) {
            tallies[c].words += is_seed[c] > 0;
            tallies[c].shares += is_seed[c] > 0 && total > 0 ? w_sums[c] * weights[c] / total : 0;
        }
    }
    all_reduce(h->comm, tallies, 2 * (int64_t)h->k, MPI_DOUBLE, MPI_SUM);
}

bool judge_seeds(parnmf_job *job, parnmf_model *model, parnmf_known known, json_t *attributes) {
    const double least_support = 0.5;
    if (known.seeded == 0)
        return true;
    SCOPED double *w_sums = allocate_zeroed(model->contents.k, sizeof *w_sums, &job->error);
    SCOPED seed_tally *tallies = allocate_zeroed(model->contents.k, sizeof *tallies, &job->error);
    if (!job_agree(job) || !model_components(job, model, &(parnmf_parts){0}) ||
        !sum_weights(model->contents.w, w_sums, &job->error))
        return false;
    tally_seeds(&model->held[PARNMF_H], known, w_sums, tallies);
    json_t *names = json_copy(json_object_get(attributes, "component_names"));
    json_t *supports = json_array();
    for (int c = known.fixed; c < known.fixed + known.seeded; c++) {
        double support = tallies[c].words > 0 ? tallies[c].shares / tallies[c].words : 0;
        const char *name = json_string_value(json_array_get(names, (size_t)c));
        json_array_append_new(supports, json_real(support));
        if (support >= least_support || !name)
            continue;
        say(job, PARNMF_WARNING,
            "the input does not support the seed '%s': topic %d explains only %.0f%% of its words",
            name, c + 1, 100 * support);
        json_array_set_new(names, (size_t)c, json_sprintf("%s (unsupported)", name));
    }
    json_object_set_new(attributes, "component_names", names);
    json_object_set_new(attributes, "seed_support", supports);
    return true;
}
