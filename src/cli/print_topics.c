#include "cli/print.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The names of a list, from column `indent` on. They wrap at a terminal's edge, never in a file. */
static void print_names(const json_t *list, int indent) {
    struct winsize size = {0};
    int edge = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : INT_MAX;
    int column = indent;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = text(json_array_get(list, i), "name");
        if (i > 0 && column + parnmf_write_visible(NULL, name) + 3 > edge)
            column = printf(",\n%*s", indent, "") - 2;
        else if (i > 0)
            column += printf(", ");
        column += parnmf_write_visible(stdout, name);
    }
    puts(json_array_size(list) ? "" : "(no weight)");
}

void print_first_topics(const json_t *topics, int k) {
    puts("\ntopic  top terms");
    for (size_t i = 0; i < json_array_size(topics); i++)
        print_names(json_array_get(topics, i), printf("%5zu  ", i + 1));
    if (json_array_size(topics) < (size_t)k)
        printf("  ...  'parnmf topics' lists all %d\n", k);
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
    const json_t *markers = json_object_get(topic, "markers");
    if (json_array_size(markers) > 0)
        print_names(markers, printf("%*s  markers: ", indent, ""));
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

static void print_verdicts(const json_t *result, const json_t *topics) {
    printf("\nThe factors of this product W H are %s; another product may fit as well.\n"
           "Of %zu topics, %zu have a term of their own and %zu a document (tolerance %g%%).\n",
           text(result, "identifiability"), json_array_size(topics),
           count_having(topics, "own_term"), count_having(topics, "own_document"),
           100 * number(result, "own_tolerance"));
    const char *verdict = json_string_value(json_object_get(result, "verdict"));
    if (verdict && number(result, "restarts") > 1) {
        printf("A consensus of %.0f runs: ", number(result, "restarts"));
        parnmf_write_visible(stdout, verdict);
        puts(".");
    } else {
        puts("A single run, unchecked across seeds: 'parnmf sweep' shows which topics recur.");
    }
    if (has(result, "coherence"))
        printf("The mean coherence (NPMI) is %.3f.\n", number(result, "coherence"));
}

void print_topics(const program *p, const json_t *result) {
    (void)p;
    const json_t *topics = json_object_get(result, "topics");
    bool coherence = count_having(topics, "coherence"),
         stability = count_having(topics, "stability");
    parnmf_write_visible(stdout, text(result, "file"));
    printf(": k = %.0f, %.0f documents, %.0f terms%s\n\n", number(result, "k"),
           number(result, "rows"), number(result, "cols"),
           has(result, "checkpoint") ? "; a checkpoint of an unfinished fit" : "");
    printf("topic   share  %s%stop terms\n", coherence ? "coherence  " : "",
           stability ? "stability  " : "");
    for (size_t i = 0; i < json_array_size(topics); i++)
        print_topic(json_array_get(topics, i), coherence, stability);
    print_verdicts(result, topics);
}
