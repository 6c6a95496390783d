#include "workflow/text_defaults.h"

#include "base/integers.h"
#include "io/reading/shard_list.h"

#include <math.h>

/* Collective. A faulty input is left for the reading to refuse. */
static bool is_counted_text(parnmf_job *job, const parnmf_input *input) {
    SCOPED_BY(shard_list_free) shard_list shards = {0};
    bool listed =
        shard_list_create(job->comm, input, &job->settings.input, &shards, &(parnmf_error){0});
    bool counted = input->matrix
                       ? input->matrix->data.is_raw_text && !input->matrix->data.column_weights
                       : listed && matrix_formats[shards.formats[0]]->is_raw_text;
    return all_reduce_int64(job->comm, counted, MPI_MIN);
}

void choose_loss(parnmf_job *job, const parnmf_input *input) {
    settings *s = &job->settings;
    bool needs_frobenius =
        s->input.prepare.tfidf || s->fit.svd_bound || s->fit.solver == PARNMF_SOLVER_HALS;
    if (job->loss_is_open && !needs_frobenius && is_counted_text(job, input))
        s->fit.loss = PARNMF_KL;
}

/* A switch that is set to "no", as Python's tfidf=False is, turns its default off. */
input_options reading_for_fit(const settings *s) {
    input_options reading = s->input;
    reading.missing = s->fit.missing; /* which a caller may have set directly */
    if (!s->no_defaults)
        reading.prepare.for_text = (text_defaults){
            .stop_words = true,
            .drop_numbers = !s->keep_numbers && !was_given(s, "drop_numbers"),
            .min_df = true,
            .tfidf = s->fit.loss == PARNMF_FROBENIUS && !s->no_tfidf && !was_given(s, "tfidf")};
    return reading;
}

/* Counts are whole, begin at 1 and have a long tail, which ratings and marks lack. */
static bool looks_like_counts(const row_block *x) {
    enum { SAMPLE = 4096, LONG_TAIL = 10 };
    enum { HAS_FRACTION, HAS_ONE, HAS_TAIL, SIGNS };
    int seen[SIGNS] = {0};
    int64_t entries = csr_entries(&x->local);
    for (int64_t p = 0; p < entries; p += 1 + entries / SAMPLE) {
        double value = csr_value(&x->local, p);
        seen[HAS_FRACTION] |= value != floor(value);
        seen[HAS_ONE] |= value == 1;
        seen[HAS_TAIL] |= value > LONG_TAIL;
    }
    all_reduce(x->comm, seen, SIGNS, MPI_INT, MPI_MAX);
    return !seen[HAS_FRACTION] && seen[HAS_ONE] && seen[HAS_TAIL];
}

void advise_on_counts(parnmf_job *job, const dataset *data) {
    if (job->settings.fit.loss == PARNMF_FROBENIUS && looks_like_counts(&data->block))
        say(job, PARNMF_NOTE,
            "These look like raw counts, where the Frobenius loss heeds little but the largest; "
            "`loss=kl` suits them better");
}

/* Then, the tokenizer was the plain one, the default stop words were English, and any option of
 * preparation turned all the defaults off. */
void restate_earlier_defaults(const json_t *identity, json_t *origin) {
    const char *steps = json_string_value(json_object_get(identity, "preparation"));
    static const char *const preparing[] = {"tfidf",          "min_df",       "max_df",
                                            "max_terms",      "stop_words",   "drop_numbers",
                                            "variable_genes", "unit_variance"};
    if (json_object_get(origin, "no_defaults"))
        return;
    for (int i = 0; i < LENGTH_OF(preparing); i++)
        if (json_object_get(origin, preparing[i]))
            json_object_set_new(origin, "no_defaults", json_pack("[s]", "yes"));
    if (!json_object_get(origin, "no_defaults") && steps && strstr(steps, "--stop-words english"))
        json_object_set_new(origin, "stop_words", json_pack("[s]", "english"));
    json_object_set_new(origin, "tokenizer", json_pack("[s]", "plain"));
}
