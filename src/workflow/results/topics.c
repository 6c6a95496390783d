#include "workflow/results/topics.h"

#include "analysis/coherence.h"
#include "analysis/shares.h"
#include "analysis/topics.h"
#include "base/ranking.h"
#include "io/stored/stability_figures.h"
#include "workflow/results/corpus.h"
#include "workflow/user_text.h"

#include <math.h>
#include <string.h>

/* All that is known of the topics. A pointer is NULL where something is not. */
typedef struct {
    parnmf_job *job;
    topic_summary summary;
    list_lengths lengths;
    const name_list *column_names; /* where there is no model */
    const json_t *attributes;      /* of the model or the sweep */
    const parnmf_model *model;
    const component_stability *stability;
    corpus_facts corpus;
    top_k markers; /* of the model's marker scores, if it has any */
} topic_facts;

/* Collective. A model's names can take gigabytes, so the first rank fetches each that it needs. */
static json_t *name_json(const topic_facts *facts, parnmf_factor which, int64_t index) {
    char label[LABEL_SIZE];
    if (!facts->model)
        return json_text(name_or_label(facts->column_names, index, which, 0, label));
    SCOPED_BY(names_free) name_list name = {0};
    model_names(facts->job, facts->model, which, (range){index, facts->job->rank == 0}, &name);
    return json_text(name_or_label(&name, 0, which, index, label));
}

static void require(bool done, parnmf_error *error) {
    if (!done)
        record_failure(error, PARNMF_NO_MEMORY, "out of memory for the lists of topics");
}

static void put(json_t *object, const char *key, json_t *value, parnmf_error *error) {
    require(json_object_set_new(object, key, value) == 0, error);
}

static json_t *list_json(const topic_facts *facts, parnmf_factor which, const top_k *top,
                         int component, int most, parnmf_error *error) {
    json_t *list = json_array();
    int length = top_k_length(top, component, most);
    for (int place = 0; place < length; place++) {
        top_entry entry = top_k_list(top, component)[place];
        json_t *item = json_pack("{so sI so? so?}", "name", name_json(facts, which, entry.row),
                                 "index", (json_int_t)entry.row, "weight", json_real(entry.weight),
                                 "share", json_real(entry.share));
        json_t *text = which == PARNMF_W ? corpus_text(&facts->corpus, entry.row) : NULL;
        if (text)
            put(item, "text", json_incref(text), error);
        if (top == &facts->summary.specific_terms)
            put(item, "specificity", json_figure(entry.score), error);
        require(json_array_append_new(list, item) == 0, error);
    }
    return list;
}

static json_t *markers_json(const topic_facts *facts, int component, parnmf_error *error) {
    const top_k *top = &facts->markers;
    json_t *list = json_array();
    for (int place = 0, length = top_k_length(top, component, top->places); place < length;
         place++) {
        top_entry entry = top_k_list(top, component)[place];
        const char *gene = names_get(&facts->model->contents.markers.genes, entry.row);
        json_t *item = json_pack("{so sI so?}", "name", json_text(gene), "index",
                                 (json_int_t)entry.row, "score", json_real(entry.weight));
        require(json_array_append_new(list, item) == 0, error);
    }
    return list;
}

static json_t *anchor_json(const topic_facts *facts, parnmf_factor which,
                           const anchor_search *component) {
    int64_t row = anchor_row(component);
    return row < 0 ? json_null() : name_json(facts, which, row);
}

static void put_lists(json_t *topic, const topic_facts *facts, int c, parnmf_error *error) {
    const topic_summary *summary = &facts->summary;
    list_lengths most = facts->lengths;
    put(topic, "terms", list_json(facts, PARNMF_H, &summary->heavy_terms, c, most.terms, error),
        error);
    if (most.specific_terms > 0)
        put(topic, "specific_terms",
            list_json(facts, PARNMF_H, &summary->specific_terms, c, most.specific_terms, error),
            error);
    put(topic, "own_term", anchor_json(facts, PARNMF_H, &summary->own_terms[c]), error);
    if (!facts->model)
        return;
    if (facts->markers.entries)
        put(topic, "markers", markers_json(facts, c, error), error);
    put(topic, "documents",
        list_json(facts, PARNMF_W, &summary->documents, c, most.documents, error), error);
    put(topic, "own_document", anchor_json(facts, PARNMF_W, &summary->own_documents[c]), error);
}

/* json_real gives NULL for NaN, which "o?" turns into null. */
static json_t *topic_json(const topic_facts *facts, int c, parnmf_error *error) {
    nearest_component nearest = facts->summary.nearest[c];
    json_t *topic = json_pack(
        "{si so? so? so? so? so? sb}", "topic", c + 1, "share", json_real(facts->summary.shares[c]),
        "coherence", facts->corpus.coherence ? json_real(facts->corpus.coherence[c]) : NULL,
        "stability", facts->stability ? component_stability_json(&facts->stability[c]) : NULL,
        "nearest_topic", nearest.component < 0 ? NULL : json_integer(nearest.component + 1),
        "nearest_cosine", json_real(nearest.cosine), "near_duplicate",
        nearest.cosine >= DUPLICATE_COSINE);
    if (component_name(facts->attributes, c))
        put(topic, "name", json_text(component_name(facts->attributes, c)), error);
    put_lists(topic, facts, c, error);
    return topic;
}

/* A finished model's order is kept, since rounding could swap two equal shares. */
static json_t *topics_json(const topic_facts *facts, parnmf_error *error) {
    int k = facts->summary.k;
    SCOPED int *order = allocate(k, sizeof *order, error);
    if (!job_agree(facts->job))
        return NULL;
    for (int c = 0; c < k; c++)
        order[c] = c;
    if (facts->model && facts->model->contents.kind == STORED_CHECKPOINT)
        order_by_weight(k, facts->summary.shares, order);
    json_t *topics = json_array();
    for (int i = 0; i < k; i++)
        require(json_array_append_new(topics, topic_json(facts, order[i], error)) == 0, error);
    return topics;
}

static double mean_coherence(const topic_facts *facts) {
    double sum = 0, count = 0;
    const double *coherence = facts->corpus.coherence;
    for (int c = 0; coherence && c < facts->summary.k; c++)
        if (!isnan(coherence[c])) {
            sum += coherence[c];
            count++;
        }
    return count > 0 ? sum / count : (double)NAN;
}

json_t *nouns_json(bool single_cell) {
    return json_pack("{ss ss ss}", "row", single_cell ? "cell" : "document", "column",
                     single_cell ? "gene" : "term", "component", single_cell ? "program" : "topic");
}

/* parnmf's own matrix files are AnnData too, but record their first format, or name no columns. */
static bool is_single_cell(const parnmf_model *model) {
    const dataset *data =
        model->contents.data; /* a file's is not read, for the size of its names */
    json_auto_t *recipe =
        data ? json_incref(data->recipe)
             : json_loads(json_string_value(json_object_get(model->attributes, "recipe")), 0, NULL);
    bool named = data ? data->column_names.count > 0 : model->file.names[PARNMF_H].rows > 0;
    bool has_ids = data ? data->column_ids.count > 0 : h5_exists(&model->file.file, "column_ids");
    const char *format = json_string_value(json_object_get(recipe, "format"));
    bool for_cells = format && (strncmp(format, "10x", 3) == 0 || strcmp(format, "h5ad") == 0);
    return has_ids || (for_cells && named) ||
           json_object_get(json_object_get(recipe, "preparation"), "variable_genes");
}

static json_t *model_json(const topic_facts *facts) {
    const parnmf_model *model = facts->model;
    const model_contents *contents = &model->contents;
    const topic_summary *summary = &facts->summary;
    bool unique = components_are_unique(summary->own_documents, summary->own_terms, summary->k);
    return json_pack(
        "{so sb sI sI si sb ss sf so? sO? sO? so? so sO?}", "file", json_text(model_title(model)),
        "checkpoint", contents->kind == STORED_CHECKPOINT, "rows", (json_int_t)contents->w.length,
        "cols", (json_int_t)contents->h.length, "k", summary->k, "unique", unique,
        "identifiability", unique ? "unique up to scale and order" : "not shown to be unique",
        "own_tolerance", OWN_TOLERANCE, "coherence", json_real(mean_coherence(facts)), "restarts",
        json_object_get(model->attributes, "restarts"), "verdict",
        json_object_get(model->attributes, "verdict"), "total_weight", json_real(summary->total),
        "nouns", nouns_json(is_single_cell(model)), "prevalence", facts->corpus.prevalence);
}

static json_t *facts_json(const topic_facts *facts) {
    parnmf_job *job = facts->job;
    json_auto_t *result =
        facts->model ? model_json(facts) : json_pack("{si}", "k", facts->summary.k);
    put(result, "topics", topics_json(facts, &job->error), &job->error);
    return job_agree(job) ? json_incref(result) : NULL;
}

static topic_request request_for(list_lengths lengths, const double *component_lengths) {
    return (topic_request){.heavy_terms = (int)max64(lengths.terms, COHERENCE_TERMS),
                           .specific_terms = lengths.specific_terms,
                           .documents = lengths.documents,
                           .lengths = component_lengths};
}

static void facts_free(topic_facts *facts) {
    topic_summary_free(&facts->summary);
    top_k_free(&facts->markers);
    corpus_facts_free(&facts->corpus);
}

static bool rank_markers(parnmf_job *job, const model_contents *model, list_lengths lengths,
                         top_k *best) {
    int64_t genes = model->markers.genes.count;
    range own = even_share(genes, job->ranks, job->rank);
    held_factor scores = {job->comm, model->k, own, model->markers.scores + own.first * model->k};
    return rank_terms(source_in_held(&scores, genes), model->k,
                      (int)max64(lengths.terms, lengths.specific_terms), best, &job->error);
}

static bool summarize_model(const normalized_model *normalized, topic_facts *facts) {
    parnmf_job *job = facts->job;
    const model_contents *contents = &normalized->model->contents;
    facts->model = normalized->model;
    facts->attributes = normalized->model->attributes;
    facts->stability = contents->stability;
    topic_request request = request_for(facts->lengths, normalized->lengths);
    return topics_summarize(normalized->factors, &request, &facts->summary, &job->error) &&
           (!contents->markers.scores ||
            rank_markers(job, contents, facts->lengths, &facts->markers));
}

json_t *describe_topics_alone(parnmf_job *job, const normalized_model *model,
                              list_lengths lengths) {
    SCOPED_BY(facts_free) topic_facts facts = {job, .lengths = lengths};
    return summarize_model(model, &facts) ? facts_json(&facts) : NULL;
}

json_t *describe_model_topics(parnmf_job *job, parnmf_model *model, list_lengths lengths,
                              const parnmf_input *corpus) {
    const settings *s = &job->settings;
    if (!corpus && !s->details.field_count && !model->matrix &&
        (s->input.vocab || s->input.row_names))
        record_failure(&job->error, PARNMF_BAD_ARGUMENT,
                       "`vocab` and `row_names` describe an INPUT after the model; a model gets "
                       "its own names from those options of 'fit'");
    SCOPED_BY(facts_free) topic_facts facts = {job, .lengths = lengths};
    SCOPED_BY(normalized_model_free) normalized_model normalized = {0};
    bool known = normalize_model(job, model, &normalized) && summarize_model(&normalized, &facts) &&
                 read_corpus(job, &normalized, corpus, &facts.summary, &facts.corpus);
    return known ? facts_json(&facts) : NULL;
}

json_t *describe_sweep_topics(parnmf_job *job, const sweep_contents *sweep, const k_summary *at,
                              list_lengths lengths) {
    held_factor held = {job->comm, at->k, sweep->columns, at->h};
    factor_source factors[] = {
        [PARNMF_W] = {job->comm, at->k}, [PARNMF_H] = source_in_held(&held, sweep->cols)};
    SCOPED double *masses = allocate(at->k, sizeof *masses, &job->error);
    SCOPED double *norms = allocate(at->k, sizeof *norms, &job->error);
    if (!job_agree(job) ||
        !measure_components(factors[PARNMF_H], sweep->loss, masses, norms, &job->error))
        return NULL;
    for (int c = 0; c < at->k; c++)
        masses[c] = at->components[c].share;
    SCOPED_BY(facts_free)
    topic_facts facts = {job, .lengths = lengths, .column_names = &sweep->column_names,
                         .attributes = sweep->identity, .stability = at->components};
    topic_request request = request_for(lengths, norms);
    request.masses = masses;
    return topics_summarize(factors, &request, &facts.summary, &job->error) ? facts_json(&facts)
                                                                            : NULL;
}

/* The tasks */

static void list_topics(parnmf_job *job, parnmf_model *model, const parnmf_input *corpus) {
    const settings *s = &job->settings;
    list_lengths lengths = {.documents = s->documents};
    *(s->by == BY_WEIGHT ? &lengths.terms : &lengths.specific_terms) =
        s->top ? s->top : DEFAULT_TOP;
    job->result = describe_model_topics(job, model, lengths, corpus);
    json_t *topics = json_object_get(job->result, "topics");
    for (size_t i = 0; s->by == BY_SPECIFICITY && i < json_array_size(topics); i++) {
        json_t *topic = json_array_get(topics, i);
        json_object_set(topic, "terms", json_object_get(topic, "specific_terms"));
        json_object_del(topic, "specific_terms");
    }
}

parnmf_status parnmf_run_topics(parnmf_job *job, parnmf_model *model, const parnmf_input *corpus,
                                parnmf_error *error) {
    if (task_begin(job, model, "a model") && model_accept(job, model, true))
        list_topics(job, model, corpus);
    return task_end(job, error);
}

parnmf_status parnmf_run_prevalence(parnmf_job *job, parnmf_model *model,
                                    const parnmf_input *corpus, parnmf_error *error) {
    SCOPED_BY(normalized_model_free) normalized_model normalized = {0};
    bool has_fields = job && job->settings.details.field_count > 0;
    if (task_begin(job, model && has_fields, "a model, and the option `group_by`") && has_fields &&
        model_accept(job, model, false) && normalize_model(job, model, &normalized))
        job->result = read_prevalence(job, &normalized, corpus);
    return task_end(job, error);
}

parnmf_status parnmf_run_top_terms(parnmf_job *job, parnmf_model *model, int topics, int terms,
                                   parnmf_error *error) {
    SCOPED_BY(top_k_free) top_k best = {0};
    if (task_begin(job, model && topics >= 0 && terms >= 0, "a model, and counts of 0 or more") &&
        model && model_accept(job, model, true) &&
        rank_terms(model->contents.h, topics, terms, &best, &job->error)) {
        topic_facts facts = {job, .model = model};
        job->result = json_array();
        for (int c = 0; c < best.k; c++)
            json_array_append_new(job->result,
                                  list_json(&facts, PARNMF_H, &best, c, terms, &job->error));
    }
    return task_end(job, error);
}
