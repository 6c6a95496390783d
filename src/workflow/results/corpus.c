#include "workflow/results/corpus.h"

#include "analysis/coherence.h"
#include "io/reading/keys.h"
#include "io/reading/recipe.h"
#include "io/reading/row_stream.h"
#include "io/stored/header.h"
#include "workflow/outputs.h"
#include "workflow/results/detail_scan.h"
#include "workflow/results/groups.h"
#include "workflow/user_text.h"

#include <string.h>
#include <unistd.h>

enum { ROWS_IN_A_STEP = 1 << 12 };

typedef struct {
    parnmf_job *job;
    parnmf_model *model;
    const dataset *trained;
    const topic_summary *summary; /* NULL if only the prevalence is wanted */
    input_options options;
    row_stream stream;
    uint64_t fingerprint;
} corpus_reading;

static void reading_close(corpus_reading *r) {
    row_stream_close(&r->stream);
}

static bool has_components(const corpus_reading *r) {
    return r->model->contents.kind != STORED_WEIGHTS;
}

/* Weights have no columns to read a corpus into, so the loader gets no recipe to follow. */
static void follow_fields(const json_t *recipe, input_options *options) {
    if (!options->text_field)
        options->text_field = json_string_value(json_object_get(recipe, "text_field"));
    if (!options->id_field)
        options->id_field = json_string_value(json_object_get(recipe, "id_field"));
}

static bool open_corpus(corpus_reading *r, const parnmf_input *corpus) {
    parnmf_job *job = r->job;
    input_options *options = &r->options;
    *options = job->settings.input;
    options->should_stop = job_must_stop_now;
    options->stop_context = job;
    bool transposed =
        options->transpose || (recipe_transposes(r->trained->recipe) && !options->no_transpose);
    options->details = job->settings.details;
    options->details.text = r->summary && r->summary->documents.places > 0 && !transposed;
    if (options->details.field_count > 0 && transposed)
        return fail(&job->error, PARNMF_BAD_ARGUMENT,
                    "`group_by` needs the fields of a file's rows, but with `transpose` the "
                    "model's rows are its columns");
    if (options->details.field_count > 0) /* those names would replace the ones with the fields */
        options->row_names = NULL;
    if (!has_components(r))
        follow_fields(r->trained->recipe, options);
    bool lent = corpus->csr || corpus->csc || corpus->dense;
    bool needs_columns = has_components(r) && (r->summary || !lent);
    stream_setup setup = {.buffer_bytes = lent ? 0 : buffer_bytes(&job->settings),
                          .trained = needs_columns ? r->trained : NULL};
    return row_stream_open(job->comm, job->threads, corpus, options, &setup, &r->stream,
                           &job->error);
}

static void note_missing_terms(const corpus_reading *r, int64_t matched) {
    if (matched < r->trained->block.cols)
        say(r->job, PARNMF_NOTE,
            "The corpus has %lld of the model's %lld terms; coherence leaves out the others.",
            (long long)matched, (long long)r->trained->block.cols);
}

/* Finds the fingerprint, and adds to the counts for coherence unless those are NULL. */
static bool scan_entries(corpus_reading *r, int64_t *counts) {
    parnmf_job *job = r->job;
    row_stream *stream = &r->stream;
    uint64_t hash = 0;
    for (int64_t batch = 0; batch < stream->routing.rounds && !failed(&job->error); batch++) {
        SCOPED_BY(csr_free) csr taken = {0};
        csr rows = {0};
        if (!row_stream_borrow(stream, &rows) &&
            row_stream_take(stream, batch, &taken, &job->error))
            rows = taken;
        if (stream->in.format->is_raw_text)
            hash += rows_hash(&rows, routing_rows(&stream->routing, batch).first, job->threads);
        if (counts && !failed(&job->error))
            coherence_count(&rows, job->threads, &r->summary->heavy_terms, counts, &job->error);
    }
    r->fingerprint = rows_fingerprint(job->comm, hash, stream->in.rows, r->trained->block.cols);
    return job_agree(job);
}

/* Collective. True also if either side has no names. */
static bool has_models_names(corpus_reading *r) {
    parnmf_job *job = r->job;
    bool same = true;
    SCOPED_BY(detail_scan_close)
    detail_scan scan = {job->comm, &r->stream.in.row_names, ROWS_IN_A_STEP};
    while (detail_scan_next(&scan, &job->error)) {
        SCOPED_BY(names_free) name_list names = {0};
        model_names(job, r->model, PARNMF_W, scan.rows, &names);
        for (int64_t i = 0; i < names.count; i++)
            same &=
                !*scan.details[i].name || strcmp(scan.details[i].name, names_get(&names, i)) == 0;
    }
    return all_reduce_int64(job->comm, same, MPI_MIN);
}

/* Collective. Why row i of the corpus may not be row i of W, or NULL if it is. Texts are known by
 * their words, since names such as corpus.txt:17 stay when the lines are sorted. A matrix is known
 * by its rows' names, since its values may have been normalized since. */
static const char *mismatch(corpus_reading *r) {
    const json_t *stored = json_object_get(r->model->attributes, "input_fingerprint");
    json_auto_t *found = json_fingerprint(r->fingerprint);
    if (r->stream.in.rows != r->model->contents.w.length)
        return "it has another number of rows";
    if (stored && has_components(r) && r->stream.in.format->is_raw_text)
        return json_equal(stored, found) ? NULL : "its texts, or their order, differ";
    bool renamed = json_object_get(r->trained->recipe, "row_names") && !r->options.row_names;
    return renamed || has_models_names(r) ? NULL : "its rows have other names, or another order";
}

static int compare_rows(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Appends a row's number and then its text, for each of the top documents that this rank read. */
static void find_texts(corpus_reading *r, name_list *found) {
    parnmf_error *error = &r->job->error;
    const top_k *top = &r->summary->documents;
    int64_t count = (int64_t)top->k * top->places;
    SCOPED int64_t *wanted = allocate(count, sizeof *wanted, error);
    for (int64_t i = 0; wanted && i < count; i++)
        wanted[i] = top->entries[i].row;
    if (wanted)
        qsort(wanted, (size_t)count, sizeof *wanted, compare_rows);
    SCOPED_BY(detail_scan_close)
    detail_scan scan = {r->job->comm, &r->stream.in.row_names, ROWS_IN_A_STEP};
    while (detail_scan_next(&scan, error) && wanted)
        for (int64_t i = lower_bound(wanted, count, scan.rows.first);
             i < count && wanted[i] < range_end(scan.rows); i++) {
            const char *text = scan.details[wanted[i] - scan.rows.first].text;
            append_name_or_number(found, &(name_list){0}, wanted[i], error);
            names_append(found, text, strlen(text), error);
        }
}

static json_t *gather_texts(corpus_reading *r) {
    SCOPED_BY(names_free) name_list found = {0};
    find_texts(r, &found);
    if (!names_all_gather(r->job->comm, &found, &r->job->error))
        return NULL;
    json_t *texts = json_object();
    for (int64_t i = 0; i < found.count; i += 2)
        if (*names_get(&found, i + 1))
            json_object_set_new(texts, names_get(&found, i), json_text(names_get(&found, i + 1)));
    return texts;
}

json_t *corpus_text(const corpus_facts *facts, int64_t row) {
    char key[LABEL_SIZE];
    snprintf(key, sizeof key, "%lld", (long long)row);
    return json_object_get(facts->texts, key);
}

/* These need the model's own documents, where coherence can be measured in any. */
static bool read_details(corpus_reading *r, const normalized_model *model, corpus_facts *facts) {
    parnmf_job *job = r->job;
    bool texts = r->options.details.text && r->stream.in.format->is_raw_text;
    bool groups = r->options.details.field_count > 0;
    const char *reason = texts || groups ? mismatch(r) : NULL;
    if (reason && groups)
        record_failure(&job->error, PARNMF_BAD_INPUT,
                       "`group_by` needs the input that %s was made from, and this is not it: %s. "
                       "For other documents, 'transform' them, and 'export' that with `group_by`",
                       model_title(r->model), reason);
    else if (reason)
        say(job, PARNMF_NOTE, "No texts are shown, since the corpus is not the model's own: %s.",
            reason);
    if (texts && !reason && job_agree(job))
        facts->texts = gather_texts(r);
    if (groups && job_agree(job))
        facts->prevalence = prevalence_by_groups(job, model, &r->stream.in.row_names);
    return job_agree(job);
}

static bool count_in_stream(corpus_reading *r, const parnmf_input *corpus, int64_t *counts) {
    if (!open_corpus(r, corpus))
        return false;
    say_notes(r->job, &r->stream.in.notes);
    if (counts)
        note_missing_terms(r, r->stream.plan.matched);
    return (!counts && !r->stream.in.format->is_raw_text) || scan_entries(r, counts);
}

/* A matrix from parnmf_run_read has kept its entries, but no texts or fields. */
static bool count_in_matrix(corpus_reading *r, const parnmf_input *corpus, int64_t *counts) {
    parnmf_job *job = r->job;
    if (job->settings.details.field_count > 0)
        return fail(&job->error, PARNMF_BAD_ARGUMENT,
                    "`group_by` needs the input itself, not a matrix that was read from it");
    MATRIX_SCOPED parnmf_matrix *matrix = matrix_like(job, corpus, r->trained);
    if (matrix)
        coherence_count(&matrix->data.block.local, job->threads, &r->summary->heavy_terms, counts,
                        &job->error);
    return job_agree(job);
}

static bool read_given(corpus_reading *r, const normalized_model *model, const parnmf_input *corpus,
                       corpus_facts *facts) {
    parnmf_job *job = r->job;
    int k = r->model->contents.k;
    SCOPED int64_t *counts = r->summary ? coherence_counts_create(k, &job->error) : NULL;
    facts->coherence = r->summary ? allocate(k, sizeof(double), &job->error) : NULL;
    protect_task_input(job, corpus);
    if (!job_agree(job) || !(r->trained = model_dataset(job, r->model)) ||
        !check_all_or_none(job, job->comm, corpus->matrix, "the matrix") ||
        !(corpus->matrix ? count_in_matrix : count_in_stream)(r, corpus, counts))
        return false;
    if (counts)
        coherence_finish(job->comm, k, counts, facts->coherence);
    return read_details(r, model, facts);
}

static bool read_own_files(corpus_reading *r, const normalized_model *model, corpus_facts *facts) {
    const json_t *inputs = json_object_get(r->model->attributes, "inputs");
    int count = (int)json_array_size(inputs);
    SCOPED const char **paths = allocate(count, sizeof *paths, &r->job->error);
    bool found = count > 0;
    for (int i = 0; paths && i < count; i++) {
        paths[i] = json_string_value(json_array_get(inputs, (size_t)i));
        found = found && paths[i] && access(paths[i], F_OK) == 0;
    }
    if (!found)
        record_failure(&r->job->error, PARNMF_BAD_ARGUMENT,
                       "`group_by` needs the input that has the field; give it after the model");
    return job_agree(r->job) &&
           read_given(r, model, &(parnmf_input){.path_count = count, .paths = paths}, facts);
}

bool read_corpus(parnmf_job *job, const normalized_model *model, const parnmf_input *corpus,
                 const topic_summary *summary, corpus_facts *facts) {
    SCOPED_BY(reading_close) corpus_reading r = {job, model->model, .summary = summary};
    if (!check_all_or_none(job, job->comm, corpus, "the corpus"))
        return false;
    if (corpus)
        return read_given(&r, model, corpus, facts);
    return job->settings.details.field_count == 0 || read_own_files(&r, model, facts);
}

json_t *read_prevalence(parnmf_job *job, const normalized_model *model,
                        const parnmf_input *corpus) {
    corpus_facts facts = {0};
    read_corpus(job, model, corpus, NULL, &facts);
    return facts.prevalence;
}

void corpus_facts_free(corpus_facts *facts) {
    free(facts->coherence);
    json_decref(facts->texts);
    json_decref(facts->prevalence);
}
