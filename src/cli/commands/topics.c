#include "cli/commands.h"
#include "cli/reading_options.h"
#include "cli/results/topic_json.h"
#include "cli/results/topic_table.h"

typedef enum { BY_WEIGHT, BY_SPECIFICITY } term_order;
static const char *const order_names[] = {"weight", "specificity", NULL};

typedef struct {
    int top, documents;
    term_order order;
    input_options reading;
} topics_settings;

#define FIELD(name) offsetof(topics_settings, name)
static const option_row topics_options[] = {
    {"top", OPTION_POSITIVE, FIELD(top), "N", .help = "terms for each topic (default 10)"},
    {"by", OPTION_CHOICE, FIELD(order), .choices = order_names,
     .help = "rank terms by their weight (default), or against the whole corpus"},
    {"documents", OPTION_COUNT, FIELD(documents), "N",
     .help = "documents for each topic (default 3)"},
    {0}};

static const option_group groups[] = {
    {"Topics", topics_options}, READING_GROUP(FIELD(reading)), {0}};

static void set_defaults(void *settings) {
    *(topics_settings *)settings = (topics_settings){.top = 10, .documents = 3};
}

static void make_specific_terms_the_terms(json_t *topics) {
    for (size_t i = 0; i < json_array_size(topics); i++) {
        json_t *topic = json_array_get(topics, i);
        json_object_set(topic, "terms", json_object_get(topic, "specific_terms"));
        json_object_del(topic, "specific_terms");
    }
}

static bool run_topics(session *s, const void *chosen) {
    const topics_settings *settings = chosen;
    SCOPED_BY(scanned_model_close) scanned_model model = {0};
    if (!scanned_model_open(s->comm, s->operands[0], false, &model, &s->error))
        return false;
    list_lengths lengths = {.documents = settings->documents};
    *(settings->order == BY_WEIGHT ? &lengths.terms : &lengths.specific_terms) = settings->top;
    json_t *described = describe_model_topics(s, &model, lengths, &settings->reading);
    if (!described)
        return false;
    if (settings->order == BY_SPECIFICITY)
        make_specific_terms_the_terms(json_object_get(described, "topics"));
    print_topic_table(s, described);
    print_json(s, described);
    return true;
}

const command topics_command = {.name = "topics",
                                .usage = "MODEL [INPUT...] [--top N]",
                                .summary = "Show topics and, given INPUT, their coherence.",
                                .min_operands = 1,
                                .groups = groups,
                                .settings_size = sizeof(topics_settings),
                                .set_defaults = set_defaults,
                                .run = run_topics};
