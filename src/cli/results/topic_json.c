#include "cli/results/topic_json.h"

#include "analysis/coherence.h"
#include "base/ranking.h"
#include "cli/fitting/fitting_input.h"
#include "cli/user_text.h"
#include "comm/collective.h"
#include "io/stored/stability_figures.h"

#include <math.h>

/* All that is known of the topics. A pointer is NULL where something is not. */
typedef struct {
    topic_summary summary;
    list_lengths lengths;
    const name_list *column_names; /* where there is no model */
    const model_file *model;
    const component_stability *stability;
    const double *coherence;
} topic_facts;

/* A model's names can take gigabytes, so each is read when it is needed. */
static json_t *name_json(const topic_facts *facts, parnmf_factor which, int64_t index,
                         parnmf_error *error) {
    char label[LABEL_SIZE];
    if (!facts->model)
        return json_text(name_or_label(facts->column_names, index, which, 0, label));
    SCOPED_BY(names_free) name_list name = {0};
    model_read_names(facts->model, which, (range){index, 1}, &name, error);
    return json_text(name_or_label(&name, 0, which, index, label));
}

static void require(bool done, parnmf_error *error) {
    if (!done)
        record_failure(error, PARNMF_NO_MEMORY, "out of memory for the lists of topics");
}

static void put(json_t *object, const char *key, json_t *value, parnmf_error *error) {
    require(json_object_set_new(object, key, value) == 0, error);
}

static json_t *list_json(const topic_facts *facts, parnmf_factor which, const top_k *board,
                         int component, int most, parnmf_error *error) {
    json_t *list = json_array();
    int length = top_k_length(board, component, most);
    for (int place = 0; place < length && !failed(error); place++) {
        top_entry entry = top_k_list(board, component)[place];
        json_t *item =
            json_pack("{so sI so? so?}", "name", name_json(facts, which, entry.row, error), "index",
                      (json_int_t)entry.row, "weight", json_real(entry.weight), "share",
                      json_real(entry.share));
        require(json_array_append_new(list, item) == 0, error);
    }
    return list;
}

static json_t *anchor_json(const topic_facts *facts, parnmf_factor which,
                           const anchor_search *component, parnmf_error *error) {
    int64_t row = anchor_row(component);
    return row < 0 ? json_null() : name_json(facts, which, row, error);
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
    put(topic, "own_term", anchor_json(facts, PARNMF_H, &summary->own_terms[c], error), error);
    if (!facts->model)
        return;
    put(topic, "documents",
        list_json(facts, PARNMF_W, &summary->documents, c, most.documents, error), error);
    put(topic, "own_document", anchor_json(facts, PARNMF_W, &summary->own_documents[c], error),
        error);
}

/* json_real gives NULL for NaN, which "o?" turns into null. */
static json_t *topic_json(const topic_facts *facts, int c, parnmf_error *error) {
    nearest_component nearest = facts->summary.nearest[c];
    json_t *topic = json_pack(
        "{si so? so? so? so? so? sb}", "topic", c + 1, "share", json_real(facts->summary.shares[c]),
        "coherence", facts->coherence ? json_real(facts->coherence[c]) : NULL, "stability",
        facts->stability ? component_stability_json(&facts->stability[c]) : NULL, "nearest_topic",
        nearest.component < 0 ? NULL : json_integer(nearest.component + 1), "nearest_cosine",
        json_real(nearest.cosine), "near_duplicate", nearest.cosine >= DUPLICATE_COSINE);
    put_lists(topic, facts, c, error);
    return topic;
}

/* A finished model's order is kept, since rounding could swap two equal shares. */
static json_t *topics_json(const topic_facts *facts, parnmf_error *error) {
    int k = facts->summary.k;
    SCOPED int *order = allocate(k, sizeof *order, error);
    if (!order)
        return NULL;
    for (int c = 0; c < k; c++)
        order[c] = c;
    if (facts->model && facts->model->kind == STORED_CHECKPOINT)
        order_by_weight(k, facts->summary.shares, order);
    json_t *topics = json_array();
    for (int i = 0; i < k && !failed(error); i++)
        require(json_array_append_new(topics, topic_json(facts, order[i], error)) == 0, error);
    return topics;
}

static double mean_coherence(const topic_facts *facts) {
    double sum = 0, count = 0;
    for (int c = 0; facts->coherence && c < facts->summary.k; c++)
        if (!isnan(facts->coherence[c])) {
            sum += facts->coherence[c];
            count++;
        }
    return count > 0 ? sum / count : (double)NAN;
}

static json_t *model_json(const topic_facts *facts) {
    const model_file *model = facts->model;
    bool unique =
        components_are_unique(facts->summary.own_documents, facts->summary.own_terms, model->k);
    return json_pack("{so sb sI sI si sb ss sf so? sO? sO?}", "file", json_text(model->file.path),
                     "checkpoint", model->kind == STORED_CHECKPOINT, "rows",
                     (json_int_t)model->rows, "cols", (json_int_t)model->cols, "k", model->k,
                     "unique", unique, "identifiability",
                     unique ? "unique up to scale and order" : "not shown to be unique",
                     "own_tolerance", OWN_TOLERANCE, "coherence", json_real(mean_coherence(facts)),
                     "restarts", json_object_get(model->attributes, "restarts"), "verdict",
                     json_object_get(model->attributes, "verdict"));
}

static json_t *facts_json(session *s, const topic_facts *facts) {
    json_auto_t *result =
        facts->model ? model_json(facts) : json_pack("{si}", "k", facts->summary.k);
    if (s->rank == 0)
        put(result, "topics", topics_json(facts, &s->error), &s->error);
    require(result != NULL, &s->error);
    return agree(s->comm, &s->error) ? json_incref(result) : NULL;
}

static double *measure_coherence(session *s, const model_file *model, const input_options *reading,
                                 const top_k *terms) {
    SCOPED_BY(dataset_free) dataset corpus = {0};
    double *coherence = allocate_zeroed(model->k, sizeof *coherence, &s->error);
    int64_t matched = 0;
    if (!read_like_model(s, model, reading, &corpus, &matched))
        return coherence;
    if (matched < model->cols)
        say(s, "The corpus has %lld of the model's %lld terms; coherence leaves out the others.",
            (long long)matched, (long long)model->cols);
    coherence_measure(&corpus.block, s->threads, terms, coherence, &s->error);
    return coherence;
}

static topic_request request_for(list_lengths lengths) {
    return (topic_request){.heavy_terms = (int)max64(lengths.terms, COHERENCE_TERMS),
                           .specific_terms = lengths.specific_terms,
                           .documents = lengths.documents};
}

static void facts_free(topic_facts *facts) {
    topic_summary_free(&facts->summary);
}

json_t *describe_model_topics(session *s, const scanned_model *model, list_lengths lengths,
                              const input_options *reading) {
    const model_file *file = &model->file;
    if (s->operand_count == 1 && reading && (reading->vocab || reading->row_names))
        record_failure(&s->error, PARNMF_BAD_ARGUMENT,
                       "--vocab and --row-names describe an INPUT after the model; a model gets "
                       "its own names from those options of 'fit'");
    SCOPED component_stability *stability = model_read_stability(file, &s->error);
    SCOPED_BY(facts_free) topic_facts facts = {{0}, lengths, NULL, file, stability};
    topic_request request = request_for(lengths);
    if (!topics_summarize(model->factors, &request, &facts.summary, &s->error))
        return NULL;
    SCOPED double *coherence = s->operand_count > 1
                                   ? measure_coherence(s, file, reading, &facts.summary.heavy_terms)
                                   : NULL;
    facts.coherence = coherence;
    return facts_json(s, &facts);
}

json_t *describe_components(session *s, factor_source components,
                            const component_stability *stability, const name_list *column_names,
                            list_lengths lengths) {
    SCOPED double *shares = allocate(components.k, sizeof *shares, &s->error);
    for (int c = 0; shares && c < components.k; c++)
        shares[c] = stability[c].share;
    SCOPED_BY(facts_free) topic_facts facts = {{0}, lengths, column_names, NULL, stability};
    topic_request request = request_for(lengths);
    request.shares = shares;
    factor_source factors[] = {
        [PARNMF_W] = {components.comm, components.k}, [PARNMF_H] = components};
    if (!topics_summarize(factors, &request, &facts.summary, &s->error))
        return NULL;
    return facts_json(s, &facts);
}
