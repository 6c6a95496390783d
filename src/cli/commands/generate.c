/* parnmf generate: writes a synthetic corpus, a batch of rows at a time. */
#include "cli/commands.h"
#include "cli/outputs.h"
#include "comm/collective.h"
#include "io/hdf5/h5.h"
#include "io/hdf5/h5ad_writer.h"
#include "io/output.h"
#include "sparse/planted.h"

#include <inttypes.h>

enum { BATCH_COST = 1 << 21, PLANTED_FORMAT_VERSION = 1 };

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

/* The numbers that the rows before `row` take: their non-zeros and their rows of W. */
static int64_t cost_before(const planted_corpus *corpus, int64_t row) {
    return planted_offset(corpus, row) + row * corpus->shape.topics;
}

/* The first row that has at least this cost before it, or the end. */
static int64_t row_at_cost(const planted_corpus *corpus, int64_t cost) {
    int64_t low = 0, high = corpus->shape.rows;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (cost_before(corpus, middle) < cost)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static range rows_of_rank(const session *s, const planted_corpus *corpus) {
    range cost = even_share(cost_before(corpus, corpus->shape.rows), s->ranks, s->rank);
    int64_t first = row_at_cost(corpus, cost.first);
    return (range){first, row_at_cost(corpus, range_end(cost)) - first};
}

/* Local. `w_array` may be NULL. */
static void write_batch(session *s, const planted_corpus *corpus, range rows, h5ad_writer *writer,
                        const h5_array *w_array) {
    SCOPED_BY(csr_free) csr x = {0};
    SCOPED float *w =
        w_array ? allocate(rows.count * corpus->shape.topics, sizeof *w, &s->error) : NULL;
    if (!failed(&s->error) && planted_rows(corpus, rows, s->threads, &x, w, &s->error) &&
        h5ad_write_rows(writer, &x, &s->error) && w_array)
        h5_write_rows(w_array, rows, H5T_NATIVE_FLOAT, w, &s->error);
}

static bool write_matrix(session *s, const planted_corpus *corpus, const output *out,
                         const h5_array *w_array) {
    range mine = rows_of_rank(s, corpus);
    int64_t end = range_end(mine);
    int64_t entries = planted_offset(corpus, end) - planted_offset(corpus, mine.first);
    SCOPED_BY(h5ad_writer_free)
    h5ad_writer *writer = h5ad_create(out, &s->error);
    if (!writer || !h5ad_begin_matrix(writer, corpus->shape.cols, PARNMF_SINGLE, &s->error) ||
        !h5ad_reserve_rows(writer, mine.count, entries, &s->error))
        return false;
    for (int64_t row = mine.first, next = 0; row < end && !failed(&s->error); row = next) {
        next = min64(end, row_at_cost(corpus, cost_before(corpus, row) + BATCH_COST));
        write_batch(s, corpus, (range){row, next - row}, writer, w_array);
    }
    return agree(s->comm, &s->error) &&
           h5ad_write_names(writer, H5AD_OBS, corpus->shape.rows, NULL, &s->error) &&
           h5ad_write_names(writer, H5AD_VAR, corpus->shape.cols, NULL, &s->error) &&
           h5ad_finish(writer, &s->error);
}

static bool write_topics(session *s, const planted_corpus *corpus, const h5_file *file) {
    const corpus_shape *shape = &corpus->shape;
    SCOPED_BY(h5_array_close) h5_array array = {0};
    SCOPED float *h = allocate(shape->cols, sizeof *h, &s->error);
    if (!h5_array_create(file, "H", H5T_NATIVE_FLOAT, shape->topics, shape->cols, &array,
                         &s->error))
        return false;
    for (int topic = s->rank; topic < shape->topics; topic += s->ranks) {
        planted_topic(corpus, topic, h);
        h5_write_rows(&array, (range){topic, 1}, H5T_NATIVE_FLOAT, h, &s->error);
    }
    return agree(s->comm, &s->error);
}

static bool write_matrix_and_w(session *s, const planted_corpus *corpus, const output *matrix,
                               const h5_file *file) {
    SCOPED_BY(h5_array_close) h5_array w = {0};
    return h5_array_create(file, "W", H5T_NATIVE_FLOAT, corpus->shape.rows, corpus->shape.topics,
                           &w, &s->error) &&
           write_matrix(s, corpus, matrix, &w);
}

static bool write_with_factors(session *s, const planted_corpus *corpus, const output *matrix,
                               const char *path) {
    SCOPED_BY(release_output) output factors = {0};
    SCOPED_BY(h5_close) h5_file file = {0};
    return claim_output(s, path, s->force, NULL, &factors) &&
           h5_create(s->comm, factors.temporary, path, &file, &s->error) &&
           h5_write_attributes(&file, "/",
                               json_pack("{ss si}", "format", "parnmf planted factors",
                                         "format_version", PLANTED_FORMAT_VERSION),
                               &s->error) &&
           write_topics(s, corpus, &file) && write_matrix_and_w(s, corpus, matrix, &file) &&
           h5_finish(&file, &s->error) && output_commit(&factors, &s->error);
}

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
    SCOPED_BY(release_output) output matrix = {0};
    planted_create(settings->shape, &corpus, &s->error);
    if (!agree(s->comm, &s->error) || !claim_output(s, settings->output, s->force, NULL, &matrix))
        return false;
    bool written = settings->planted ? write_with_factors(s, &corpus, &matrix, settings->planted)
                                     : write_matrix(s, &corpus, &matrix, NULL);
    if (!written || !output_commit(&matrix, &s->error))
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
