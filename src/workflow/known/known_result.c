/* What known components add to a finished model. */
#include "workflow/known/known.h"

#include "analysis/shares.h"

#include <math.h>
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
        sum = all_reduce_double(job->comm, sum, MPI_SUM);
        needs_double |= sum > 1e6 || sum < 1e-6; /* W, which makes up for it, may leave the range */
        if (model->penalty) { /* of a consensus, where it is for a component of sum 1 */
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
    double words, shares, weight, log_weight; /* sums over the seed words */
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
        for (int c = known.fixed; c < known.fixed + known.seeded; c++)
            if (is_seed[c] > 0) {
                tallies[c].words++;
                tallies[c].weight += weights[c];
                tallies[c].log_weight += log(weights[c]);
                tallies[c].shares += total > 0 ? w_sums[c] * weights[c] / total : 0;
            }
    }
    all_reduce(h->comm, tallies, h->k * (int64_t)(sizeof *tallies / sizeof(double)), MPI_DOUBLE,
               MPI_SUM);
}

/* The rank that a term of this weight would have in component c. */
static long long rank_in(const held_factor *h, int c, double weight) {
    int64_t heavier = 0;
    for (int64_t j = 0; j < h->rows.count; j++)
        heavier += h->values[j * h->k + c] > weight;
    return 1 + all_reduce_int64(h->comm, heavier, MPI_SUM);
}

/* Whether the seed words are among the topic's top terms. Their geometric mean stands for them,
 * since one that the topic lacks pulls it far down. */
static bool lead_topic(const held_factor *h, int c, seed_tally seeds) {
    enum { TOP_TERMS = 10 };
    double typical = seeds.words > 0 ? exp(seeds.log_weight / seeds.words) : 0;
    return typical > 0 && rank_in(h, c, typical) <= max64(TOP_TERMS, (int64_t)seeds.words);
}

/* One word of two is no majority. A rare word falls to some topic, which need not be about it. */
static bool is_supported(parnmf_job *job, const char *name, int c, double support, long long rank) {
    const double least_support = 0.51;
    enum { LOWEST_RANK = 100 };
    if (support < least_support)
        say(job, PARNMF_WARNING,
            "the input does not support the seed '%s': topic %d explains only %.0f%% of its words",
            name, c + 1, 100 * support);
    else if (rank > LOWEST_RANK)
        say(job, PARNMF_WARNING,
            "the input does not support the seed '%s': its words together weigh less than each "
            "of the first %lld terms of topic %d",
            name, rank - 1, c + 1);
    return support >= least_support && rank <= LOWEST_RANK;
}

bool judge_seeds(parnmf_job *job, parnmf_model *model, parnmf_known known, json_t *attributes) {
    if (known.seeded == 0)
        return true;
    SCOPED double *w_sums = allocate_zeroed(model->contents.k, sizeof *w_sums, &job->error);
    SCOPED seed_tally *tallies = allocate_zeroed(model->contents.k, sizeof *tallies, &job->error);
    if (!job_agree(job) || !model_components(job, model, &(parnmf_parts){0}) ||
        !sum_weights(model->contents.w, w_sums, &job->error))
        return false;
    const held_factor *h = &model->held[PARNMF_H];
    tally_seeds(h, known, w_sums, tallies);
    json_t *names = json_copy(json_object_get(attributes, "component_names"));
    json_t *supports = json_array();
    for (int c = known.fixed; c < known.fixed + known.seeded; c++) {
        double support = tallies[c].words > 0 ? tallies[c].shares / tallies[c].words : 0;
        const char *name = json_string_value(json_array_get(names, (size_t)c));
        json_array_append_new(supports, json_real(support));
        long long rank = rank_in(h, c, tallies[c].weight);
        if (!lead_topic(h, c, tallies[c]) && name && !is_supported(job, name, c, support, rank))
            json_array_set_new(names, (size_t)c, json_sprintf("%s (unsupported)", name));
    }
    json_object_set_new(attributes, "component_names", names);
    json_object_set_new(attributes, "seed_support", supports);
    return true;
}
