#include "cli/results/topic_table.h"

#include "cli/user_text.h"

static void print_names(const json_t *list, int indent) {
    name_line line = {indent};
    for (size_t i = 0; i < json_array_size(list); i++)
        add_name(&line, json_string_value(json_object_get(json_array_get(list, i), "name")));
    end_names(&line);
}

static bool has(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value) && !json_is_false(value);
}

static double number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

/* Returns its width. */
static int print_figure(const json_t *object, const char *key) {
    return has(object, key) ? printf("%9.2f  ", number(object, key)) : printf("%9s  ", "-");
}

static void print_topic(const json_t *topic, bool coherence, bool stability) {
    int indent = printf("%5.0f %6.1f%%  ", number(topic, "topic"), 100 * number(topic, "share"));
    if (coherence)
        indent += print_figure(topic, "coherence");
    if (stability)
        indent += print_figure(json_object_get(topic, "stability"), "mean_cosine");
    print_names(json_object_get(topic, "terms"), indent);
    const json_t *documents = json_object_get(topic, "documents");
    if (json_array_size(documents) > 0)
        print_names(documents, printf("%*s  documents: ", indent, ""));
    if (has(topic, "near_duplicate"))
        printf("%*s  near-duplicate of topic %.0f (cosine %.2f)\n", indent, "",
               number(topic, "nearest_topic"), number(topic, "nearest_cosine"));
}

static size_t count_having(const json_t *topics, const char *key) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(topics); i++)
        count += has(json_array_get(topics, i), key);
    return count;
}

static void print_verdicts(const json_t *described, const json_t *topics) {
    printf("\nThe factors of this product W H are %s; another product may fit as well.\n"
           "Of %zu topics, %zu have a term of their own and %zu a document (tolerance %g%%).\n",
           json_string_value(json_object_get(described, "identifiability")),
           json_array_size(topics), count_having(topics, "own_term"),
           count_having(topics, "own_document"), 100 * number(described, "own_tolerance"));
    const char *verdict = json_string_value(json_object_get(described, "verdict"));
    if (verdict && number(described, "restarts") > 1) {
        printf("A consensus of %.0f runs: ", number(described, "restarts"));
        write_visible(stdout, verdict);
        puts(".");
    } else {
        puts("A single run, unchecked across seeds: 'parnmf sweep' shows which topics recur.");
    }
    if (has(described, "coherence"))
        printf("The mean coherence (NPMI) is %.3f.\n", number(described, "coherence"));
}

void print_topic_table(const session *s, const json_t *described) {
    if (s->rank > 0 || s->json)
        return;
    const json_t *topics = json_object_get(described, "topics");
    bool coherence = count_having(topics, "coherence"),
         stability = count_having(topics, "stability");
    write_visible(stdout, json_string_value(json_object_get(described, "file")));
    printf(": k = %.0f, %.0f documents, %.0f terms%s\n\n", number(described, "k"),
           number(described, "rows"), number(described, "cols"),
           has(described, "checkpoint") ? "; a checkpoint of an unfinished fit" : "");
    printf("topic   share  %s%stop terms\n", coherence ? "coherence  " : "",
           stability ? "stability  " : "");
    for (size_t i = 0; i < json_array_size(topics); i++)
        print_topic(json_array_get(topics, i), coherence, stability);
    print_verdicts(described, topics);
}
