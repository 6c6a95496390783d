#include "workflow/results/groups.h"

#include "analysis/prevalence.h"
#include "analysis/shares.h"
#include "workflow/results/detail_scan.h"
#include "workflow/results/grouping.h"
#include "workflow/user_text.h"

typedef struct {
    int k, field_count;
    grouping fields[MOST_FIELDS];
    double *sums[MOST_FIELDS]; /* for each group, and then for the documents that are in none */
} tally;

static void tally_free(tally *t) {
    for (int f = 0; f < t->field_count; f++) {
        grouping_free(&t->fields[f]);
        free(t->sums[f]);
    }
}

static double *sums_of(const tally *t, int field, int64_t group) {
    return t->sums[field] +
           (group < 0 ? t->fields[field].count : group) * prevalence_sums_length(t->k);
}

static bool find_groups(parnmf_job *job, spill_buffer *runs, tally *t) {
    parnmf_error *error = &job->error;
    SCOPED_BY(detail_scan_close) detail_scan scan = {job->comm, runs, scan_step_rows(t->k)};
    while (detail_scan_next(&scan, error))
        for (int64_t i = 0; i < scan.rows.count; i++)
            for (int f = 0; f < t->field_count; f++)
                grouping_see(&t->fields[f], scan.details[i].values[f], error);
    for (int f = 0; f < t->field_count && grouping_settle(job->comm, &t->fields[f], error); f++)
        t->sums[f] = allocate_zeroed((t->fields[f].count + 1) * prevalence_sums_length(t->k),
                                     sizeof(double), error);
    return job_agree(job);
}

/* A document with no weight has no shares, and counts nowhere. */
static bool add_documents(parnmf_job *job, const normalized_model *model, spill_buffer *runs,
                          tally *t) {
    parnmf_error *error = &job->error;
    const factor_source *w = &model->factors[PARNMF_W];
    int k = t->k;
    SCOPED_BY(detail_scan_close) detail_scan scan = {job->comm, runs, scan_step_rows(k)};
    SCOPED double *weights = allocate(scan.most_rows * k, sizeof *weights, error);
    while (detail_scan_next(&scan, error)) {
        w->get(w->context, scan.rows, weights, error);
        for (int64_t i = 0; i < scan.rows.count && !failed(error); i++) {
            double *shares = weights + i * k;
            bool has_weight = weights_to_shares(k, shares, model->lengths, shares);
            for (int f = 0; f < t->field_count && has_weight; f++)
                prevalence_add(
                    k, shares,
                    sums_of(t, f, grouping_find(&t->fields[f], scan.details[i].values[f])));
        }
    }
    for (int f = 0; f < t->field_count && !failed(error); f++)
        all_reduce(job->comm, t->sums[f], (t->fields[f].count + 1) * prevalence_sums_length(k),
                   MPI_DOUBLE, MPI_SUM);
    return !failed(error);
}

static json_t *group_json(const tally *t, int field, int64_t group) {
    const double *sums = sums_of(t, field, group);
    group_label label;
    const char *name = grouping_label(&t->fields[field], group, &label);
    json_t *lists[] = {json_array(), json_array(), json_array(), json_array()};
    int missing = 0;
    for (int c = 0; c < t->k; c++) {
        prevalence p = prevalence_of(t->k, sums, c);
        const double figures[] = {p.mean, p.standard_error, p.low, p.high};
        for (int i = 0; i < LENGTH_OF(lists); i++)
            missing |= json_array_append_new(lists[i], json_figure(figures[i]));
    }
    return json_pack("{so so? sI so so so so}", "group", missing ? NULL : json_text(name),
                     "position", json_real(label.position), "documents", (json_int_t)sums[0],
                     "prevalence", lists[0], "standard_error", lists[1], "low", lists[2], "high",
                     lists[3]);
}

static json_t *field_json(const tally *t, int field) {
    const grouping *g = &t->fields[field];
    json_auto_t *groups = json_array();
    for (int64_t group = 0; group < g->count; group++)
        if (sums_of(t, field, group)[0] > 0 &&
            json_array_append_new(groups, group_json(t, field, group)) != 0)
            return NULL;
    return json_pack("{so ss sI sO}", "field", json_text(g->field), "kind", grouping_kind(g),
                     "ungrouped", (json_int_t)sums_of(t, field, -1)[0], "groups", groups);
}

json_t *prevalence_by_groups(parnmf_job *job, const normalized_model *model, spill_buffer *runs) {
    const detail_options *wanted = &job->settings.details;
    SCOPED_BY(tally_free) tally t = {model->factors[PARNMF_W].k, wanted->field_count};
    for (int f = 0; f < t.field_count; f++)
        t.fields[f] = grouping_create(wanted->fields[f]);
    if (!find_groups(job, runs, &t) || !add_documents(job, model, runs, &t))
        return NULL;
    json_auto_t *fields = json_array();
    int missing = 0;
    for (int f = 0; f < t.field_count; f++)
        missing |= json_array_append_new(fields, field_json(&t, f));
    return job_require(job, missing ? NULL : fields) ? json_incref(fields) : NULL;
}
