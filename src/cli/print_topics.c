#include "cli/print.h"

#include <limits.h>
#include <math.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum { TEXT_INDENT = 7, CELL_WIDTH = 13, GROUP_WIDTH = 32 };

/* 0 if the output is no terminal. */
static int terminal_width(void) {
    struct winsize size = {0};
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

static int line_width(void) {
    return terminal_width() ? terminal_width() : 100;
}

/* As much of a text as fits in `room` columns. Returns its width. */
static int print_cut(const char *whole, int room) {
    if (parnmf_write_visible(NULL, whole) <= room)
        return parnmf_write_visible(stdout, whole);
    int width = 0;
    for (size_t bytes = 0; *whole; whole += bytes) {
        char character[5] = {*whole};
        for (bytes = 1; bytes < 4 && (whole[bytes] & 0xc0) == 0x80; bytes++)
            character[bytes] = whole[bytes];
        if (width + parnmf_write_visible(NULL, character) >= room)
            break;
        width += parnmf_write_visible(stdout, character);
    }
    fputs("…", stdout);
    return width + 1;
}

/* The names of a list, from column `indent` on. They wrap at a terminal's edge, never in a file. */
static void print_names(const json_t *list, int indent) {
    int edge = terminal_width() ? terminal_width() : INT_MAX;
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

static size_t count_having(const json_t *list, const char *key) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        count += has(json_array_get(list, i), key);
    return count;
}

static void print_texts(const json_t *documents) {
    enum { LEAST_TEXT = 40 };
    for (size_t i = 0; i < json_array_size(documents); i++) {
        const json_t *document = json_array_get(documents, i);
        int column = printf("%*s", TEXT_INDENT, "");
        column += parnmf_write_visible(stdout, text(document, "name"));
        column += printf("  ");
        int room = line_width() - column;
        print_cut(text(document, "text"), room > LEAST_TEXT ? room : LEAST_TEXT);
        putchar('\n');
    }
}

static void print_topic(const json_t *topic, const json_t *nouns, bool coherence, bool stability) {
    int indent = printf("%5.0f %6.1f%%  ", number(topic, "topic"), 100 * number(topic, "share"));
    if (coherence)
        indent += print_figure(topic, "coherence");
    if (stability)
        indent += print_figure(json_object_get(topic, "stability"), "mean_cosine");
    if (has(topic, "name")) {
        parnmf_write_visible(stdout, text(topic, "name"));
        printf(":\n%*s", indent, "");
    }
    print_names(json_object_get(topic, "terms"), indent);
    const json_t *markers = json_object_get(topic, "markers");
    if (json_array_size(markers) > 0)
        print_names(markers, printf("%*s  markers: ", indent, ""));
    const json_t *documents = json_object_get(topic, "documents");
    if (count_having(documents, "text") > 0)
        print_texts(documents);
    else if (json_array_size(documents) > 0)
        print_names(documents, printf("%*s  %ss: ", indent, "", text(nouns, "row")));
    if (has(topic, "near_duplicate"))
        printf("%*s  near-duplicate of %s %.0f (cosine %.2f)\n", indent, "",
               text(nouns, "component"), number(topic, "nearest_topic"),
               number(topic, "nearest_cosine"));
}

/* Prevalence: a line for each group, and a column for each of some topics. */
typedef struct {
    const json_t *field, *topics, *nouns;
    size_t first, end; /* in the list of topics */
    int name_width;
} group_table;

/* Each topic is headed by its number, and by its name or else its first term. */
static void print_headings(const group_table *t) {
    printf("\n%*s", t->name_width + 11, "");
    for (size_t i = t->first; i < t->end; i++) {
        char label[32];
        snprintf(label, sizeof label, "%s %.0f", text(t->nouns, "component"),
                 number(json_array_get(t->topics, i), "topic"));
        printf("%*s", CELL_WIDTH, label);
    }
    putchar('\n');
    printf("%*s%10ss", t->name_width - print_cut(text(t->field, "field"), t->name_width), "",
           text(t->nouns, "row"));
    for (size_t i = t->first; i < t->end; i++) {
        const json_t *topic = json_array_get(t->topics, i);
        const json_t *term = json_array_get(json_object_get(topic, "terms"), 0);
        const char *name = text(has(topic, "name") ? topic : term, "name");
        int width = parnmf_write_visible(NULL, name);
        printf("%*s", width < CELL_WIDTH ? CELL_WIDTH - width : 1, "");
        print_cut(name, CELL_WIDTH - 1);
    }
    putchar('\n');
}

static void print_group(const group_table *t, const json_t *group) {
    printf("%*s%11.0f", t->name_width - print_cut(text(group, "group"), t->name_width), "",
           number(group, "documents"));
    for (size_t i = t->first; i < t->end; i++) {
        size_t c = (size_t)number(json_array_get(t->topics, i), "topic") - 1;
        const json_t *error = json_array_get(json_object_get(group, "standard_error"), c);
        printf("%7.1f",
               100 * json_number_value(json_array_get(json_object_get(group, "prevalence"), c)));
        if (json_is_number(error))
            printf(" ±%4.1f", 100 * json_number_value(error));
        else
            printf(" ±%4s", "?");
    }
    putchar('\n');
}

static void print_prevalence(const json_t *field, const json_t *topics, const json_t *nouns) {
    const json_t *groups = json_object_get(field, "groups");
    group_table t = {field, topics, nouns,
                     .name_width = parnmf_write_visible(NULL, text(field, "field"))};
    for (size_t g = 0; g < json_array_size(groups); g++)
        t.name_width =
            MAX(t.name_width, parnmf_write_visible(NULL, text(json_array_get(groups, g), "group")));
    t.name_width = MIN(t.name_width, GROUP_WIDTH);
    printf("\nPrevalence by ");
    parnmf_write_visible(stdout, text(field, "field"));
    printf(": a %s's mean share of a %s, in %%, ± its standard error.\n", text(nouns, "component"),
           text(nouns, "row"));
    if (number(field, "ungrouped") > 0)
        printf("Left out for having no value: %.0f.\n", number(field, "ungrouped"));
    size_t columns = (size_t)MAX(1, (line_width() - t.name_width - 11) / CELL_WIDTH);
    for (; t.first < json_array_size(topics); t.first = t.end) {
        t.end = MIN(t.first + columns, json_array_size(topics));
        print_headings(&t);
        for (size_t g = 0; g < json_array_size(groups); g++)
            print_group(&t, json_array_get(groups, g));
    }
}

static void print_verdicts(const json_t *result, const json_t *topics, const json_t *nouns) {
    printf("\nThe factors of this product W H are %s; another product may fit as well.\n"
           "Of %zu %ss, %zu have a %s of their own and %zu a %s (tolerance %g%%).\n",
           text(result, "identifiability"), json_array_size(topics), text(nouns, "component"),
           count_having(topics, "own_term"), text(nouns, "column"),
           count_having(topics, "own_document"), text(nouns, "row"),
           100 * number(result, "own_tolerance"));
    const char *verdict = json_string_value(json_object_get(result, "verdict"));
    if (verdict && number(result, "restarts") > 1) {
        printf("A consensus of %.0f runs: ", number(result, "restarts"));
        parnmf_write_visible(stdout, verdict);
        puts(".");
    } else {
        printf("A single run, unchecked across seeds: 'parnmf sweep' shows which %ss recur.\n",
               text(nouns, "component"));
    }
    if (has(result, "coherence"))
        printf("The mean coherence (NPMI) is %.3f.\n", number(result, "coherence"));
}

/* Named topics keep their places at the top. The rest go by their shares, as those are printed. */
static double precedence(const json_t *topic) {
    return has(topic, "name") ? HUGE_VAL : round(1000 * number(topic, "share"));
}

/* A new array. A model's own order is by the sums of W, which under Frobenius favour vagueness. */
static json_t *sorted_by_share(const json_t *topics) {
    json_t *sorted = json_array();
    for (size_t i = 0; i < json_array_size(topics); i++) {
        json_t *topic = json_array_get(topics, i);
        size_t place = i;
        while (place > 0 && precedence(json_array_get(sorted, place - 1)) < precedence(topic))
            place--;
        json_array_insert(sorted, place, topic);
    }
    return sorted;
}

void print_topics(const program *p, const json_t *result) {
    (void)p;
    json_auto_t *topics = sorted_by_share(json_object_get(result, "topics"));
    const json_t *nouns = json_object_get(result, "nouns");
    bool coherence = count_having(topics, "coherence"),
         stability = count_having(topics, "stability");
    parnmf_write_visible(stdout, text(result, "file"));
    printf(": k = %.0f, %.0f %ss, %.0f %ss%s\n\n", number(result, "k"), number(result, "rows"),
           text(nouns, "row"), number(result, "cols"), text(nouns, "column"),
           has(result, "checkpoint") ? "; a checkpoint of an unfinished fit" : "");
    printf("%-8sshare  %s%stop %ss\n", text(nouns, "component"), coherence ? "coherence  " : "",
           stability ? "stability  " : "", text(nouns, "column"));
    for (size_t i = 0; i < json_array_size(topics); i++)
        print_topic(json_array_get(topics, i), nouns, coherence, stability);
    const json_t *fields = json_object_get(result, "prevalence");
    for (size_t f = 0; f < json_array_size(fields); f++)
        print_prevalence(json_array_get(fields, f), topics, nouns);
    print_verdicts(result, topics, nouns);
}
