#include "cli/results/first_topics.h"

#include "cli/user_text.h"
#include "comm/collective.h"
#include "io/stored/model_scan.h"

enum { FIRST_TOPICS = 5, FIRST_TERMS = 8 };

static void print_first_terms(const model_file *model, const top_k *terms, int component,
                              parnmf_error *error) {
    name_line line = {printf("%5d  ", component + 1)};
    for (int place = 0; place < top_k_length(terms, component, FIRST_TERMS); place++) {
        int64_t column = top_k_list(terms, component)[place].row;
        SCOPED_BY(names_free) name_list name = {0};
        model_read_names(model, PARNMF_H, (range){column, 1}, &name, error);
        char label[LABEL_SIZE];
        add_name(&line, name_or_label(&name, 0, PARNMF_H, column, label));
    }
    end_names(&line);
}

static void print_first_topics(const char *path, parnmf_error *error) {
    SCOPED_BY(model_close) model_file model = {0};
    SCOPED_BY(top_k_free) top_k terms = {0};
    if (!model_open(MPI_COMM_SELF, path, &model, error) ||
        !top_k_create(&terms, (int)min64(model.k, FIRST_TOPICS), FIRST_TERMS, error) ||
        !model_rank_terms(&model, &terms, error))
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
