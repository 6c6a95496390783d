#include "cli/results/topic_table.h"

#include "analysis/leaderboard.h"
#include "cli/user_text.h"
#include "comm/collective.h"
#include "io/stored/model.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { FIRST_TOPICS = 5, FIRST_TERMS = 8, WEIGHTS_IN_A_READ = 1 << 15 };

/* A list of names that wraps at the terminal's edge, and never in a file. */
typedef struct {
    int indent, column, count;
} name_line;

static int line_width(void) {
    struct winsize size = {0};
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : INT_MAX;
}

static void add_name(name_line *line, const char *name) {
    if (line->count++ == 0)
        line->column = line->indent;
    else if (line->column + write_visible(NULL, name) + 3 > line_width())
        line->column = printf(",\n%*s", line->indent, "") - 2;
    else
        line->column += printf(", ");
    line->column += write_visible(stdout, name);
}

static void end_names(const name_line *line) {
    puts(line->count ? "" : "(no weight)");
}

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
    printf("\nThe factors of this product W H are %s.\n"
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

static bool find_first_terms(const model_file *model, leaderboard *terms, parnmf_error *error) {
    SCOPED double *weights = allocate(WEIGHTS_IN_A_READ, sizeof *weights, error);
    for (int c = 0; c < terms->k; c++)
        for (int64_t first = 0; first < model->cols; first += WEIGHTS_IN_A_READ) {
            range columns = {first, min64(WEIGHTS_IN_A_READ, model->cols - first)};
            if (!h5_read_block(&model->h, (range){c, 1}, columns, H5T_NATIVE_DOUBLE, weights,
                               error))
                return false;
            for (int64_t j = 0; j < columns.count; j++)
                if (weights[j] >= terms->bars[c])
                    leaderboard_offer(terms, c, (leader){weights[j], weights[j], .row = first + j});
        }
    return leaderboard_finish(MPI_COMM_SELF, terms, error);
}

static void print_first_terms(const model_file *model, const leaderboard *terms, int part,
                              parnmf_error *error) {
    name_line line = {printf("%5d  ", part + 1)};
    for (int place = 0; place < leaderboard_length(terms, part, FIRST_TERMS); place++) {
        int64_t column = leaderboard_list(terms, part)[place].row;
        SCOPED_BY(names_free) name_list name = {0};
        model_read_names(model, PARNMF_H, (range){column, 1}, &name, error);
        char label[LABEL_SIZE];
        add_name(&line, name.count ? names_get(&name, 0) : numbered_label(PARNMF_H, column, label));
    }
    end_names(&line);
}

static void print_first_topics(const char *path, parnmf_error *error) {
    SCOPED_BY(model_close) model_file model = {0};
    SCOPED_BY(leaderboard_free) leaderboard terms = {0};
    if (!model_open(MPI_COMM_SELF, path, &model, error) ||
        !leaderboard_create(&terms, (int)min64(model.k, FIRST_TOPICS), FIRST_TERMS, error) ||
        !find_first_terms(&model, &terms, error))
        return;
    puts("\ntopic  top terms");
    for (int c = 0; c < terms.k; c++)
        print_first_terms(&model, &terms, c, error);
    if (terms.k < model.k)
        printf("  ...  'parnmf topics' lists all %d\n", model.k);
}

bool show_first_topics(session *s, const char *model_path) {
    if (s->rank == 0 && !s->json)
        print_first_topics(model_path, &s->error);
    return agree(s->comm, &s->error);
}
