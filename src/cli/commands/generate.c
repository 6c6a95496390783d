#include "base/memory.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "comm/collective.h"
#include "io/stored/planted_files.h"

#include <inttypes.h>

typedef struct {
    corpus_shape shape;
    const char *output, *planted;
} generate_settings;

#define FIELD(name) offsetof(generate_settings, name)
static const option_row generate_options[] = {
    {"rows", OPTION_INT64, FIELD(shape.rows), "M", "documents", .required = true},
    {"cols", OPTION_INT64, FIELD(shape.cols), "N", "terms", .required = true},
    {"nnz", OPTION_INT64, FIELD(shape.entries), "Z", "non-zeros, at most half of M times N",
     .required = true},
    {"k", OPTION_COUNT, FIELD(shape.topics), "K", "planted topics; 1 gives structureless noise",
     .letter = 'k', .required = true},
    {"seed", OPTION_INT64, FIELD(shape.seed), "N", "which corpus of this shape (default: 0)"},
    {"output", OPTION_TEXT, FIELD(output), "FILE", "the matrix, as .h5ad", .letter = 'o',
     .required = true},
    {"planted", OPTION_TEXT, FIELD(planted), "FILE", "also save the true /W and /H, as HDF5"},
    {0}};

static void print_shape(session *s, const planted_corpus *corpus, const char *path) {
    const corpus_shape *shape = &corpus->shape;
    int64_t entries = planted_offset(corpus, shape->rows);
    print_result(s, "%s: %" PRId64 " x %" PRId64 ", %" PRId64 " non-zeros, %d planted topic%s\n",
                 path, shape->rows, shape->cols, entries, shape->topics,
                 shape->topics == 1 ? "" : "s");
    print_json(s, json_pack("{sI sI sI si sI}", "rows", (json_int_t)shape->rows, "cols",
                            (json_int_t)shape->cols, "nnz", (json_int_t)entries, "k", shape->topics,
                            "seed", (json_int_t)shape->seed));
}

static bool run_generate(session *s, const void *given) {
    const generate_settings *settings = given;
    SCOPED_BY(planted_free) planted_corpus corpus = {0};
    SCOPED_BY(release_output) output matrix = {0}, factors = {0};
    planted_create(settings->shape, &corpus, &s->error);
    if (!agree(s->comm, &s->error) || !claim_output(s, settings->output, s->force, NULL, &matrix) ||
        !check_output_name(&matrix, "h5ad", &s->error) ||
        (settings->planted && !claim_output(s, settings->planted, s->force, NULL, &factors)) ||
        !planted_save(&corpus, s->threads, &matrix, settings->planted ? &factors : NULL, &s->error))
        return false;
    print_shape(s, &corpus, settings->output);
    return true;
}

const command generate_command = {
    .name = "generate",
    .usage = "--rows M --cols N --nnz Z -k K -o matrix.h5ad",
    .summary = "Write a synthetic corpus with planted topics.",
    .groups = (const option_group[]){{"Corpus", generate_options}, {0}},
    .settings_size = sizeof(generate_settings),
    .run = run_generate,
};
