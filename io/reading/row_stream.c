#include "io/reading/row_stream.h"

#include "base/memory.h"
#include "base/packed.h"
#include "comm/collective.h"
#include "io/reading/keys.h"
#include "io/reading/recipe.h"

#include <string.h>

/* How --buffer is divided: 1/4 holds fragments, and 1/16 row names. A batch gets 96 bytes for each
 * entry, which takes up to 28 as a fragment, 12 in its row, and 52 on its way to another rank. */
enum {
    FRAGMENTS_SHARE = 4,
    NAMES_SHARE = 16,
    BYTES_PER_BATCH_ENTRY = 96,
    BYTES_PER_FRAGMENT_ENTRY = 128
};

enum { FRAGMENT_ENTRIES = 1 << 22 };

/* The buffer of a stream that is too large for its room. A larger one would gain nothing. */
static int64_t room_buffer(int64_t bytes) {
    return min64(bytes / 2, 400000000);
}

int64_t room_step_entries(int64_t bytes) {
    return 1 + room_buffer(bytes) / BYTES_PER_BATCH_ENTRY;
}

/* With no buffer, rows that will not move are best read as one fragment, which becomes the row
 * block. */
static void divide_buffer(row_stream *stream, int64_t buffer) {
    loader *in = &stream->in;
    in->spill.budget = buffer ? buffer / FRAGMENTS_SHARE : INT64_MAX;
    in->row_names.budget = buffer ? buffer / NAMES_SHARE : INT64_MAX;
    in->fragment_entries =
        buffer ? min64(FRAGMENT_ENTRIES, 1 + buffer / BYTES_PER_FRAGMENT_ENTRY / in->threads)
        : stream->moves ? FRAGMENT_ENTRIES
                        : INT64_MAX;
}

static bool exceeds_room(const row_stream *stream, stored_size size) {
    const memory_room *room = &stream->options.room;
    double bytes = 2 * (double)size.entries * sizeof(single_entry) +
                   (double)min64(size.rows, size.entries) * (double)room->row_bytes;
    return bytes / comm_size(stream->in.comm) > (double)room->bytes;
}

/* A check_size. Shards that state no size may be among those that do. */
static bool suit_stated_size(stored_size size, void *context, parnmf_error *error) {
    row_stream *stream = context;
    (void)error;
    if (exceeds_room(stream, size)) {
        divide_buffer(stream, room_buffer(stream->options.room.bytes));
        stream->in.spill.expected_bytes = size.entries * (int64_t)sizeof(single_entry);
    } else if (!stream->moves) {
        stream->in.fragment_entries = INT64_MAX;
    }
    return true;
}

/* Until the size is known, fragments may fill half the room, as many as a matrix that fits has. */
static void watch_room(row_stream *stream) {
    int64_t bytes = stream->options.room.bytes;
    divide_buffer(stream, bytes);
    stream->in.spill.budget = bytes / 2;
    stream->options.check_size = suit_stated_size;
    stream->options.check_context = stream;
}

static bool route(row_stream *stream, int64_t buffer, parnmf_error *error) {
    loader *in = &stream->in;
    stream->in_place = in->keeps_own_rows && buffer == 0;
    if (stream->in_place)
        return route_in_place(in->comm, &in->spill, in->own_rows, &stream->routing, error);
    int64_t entries = 1 + (buffer ? buffer : INT64_MAX) / BYTES_PER_BATCH_ENTRY;
    if (buffer && !route_as_read(in->comm, &in->spill, in->rows, entries, &stream->routing, error))
        return false;
    return stream->routing.starts ||
           route_fragments(in->comm, &in->spill, in->rows, entries, &stream->routing, error);
}

static bool assemble(row_stream *stream, int64_t batch, bool consume, csr *rows,
                     parnmf_error *error) {
    return assemble_rows(&stream->in.spill, &stream->routing, batch, stream->stored_cols,
                         stream->in.threads, stream->in.missing, consume, rows, error) &&
           (!stream->features ||
            columns_move(rows, stream->features, stream->in.cols, stream->in.threads, error));
}

/* From here on, the matrix has the features of one type alone. */
static bool keep_feature_type(row_stream *stream, parnmf_error *error) {
    loader *in = &stream->in;
    if (!choose_features(&in->labels.types, in->options->prepare.feature_type, &stream->features,
                         in->recipe, &in->notes, error))
        return false;
    for (int64_t j = 0; stream->features && j < stream->stored_cols; j++)
        in->cols -= stream->features[j] == DROPPED;
    return keep_names(&in->column_names, stream->features, error) &&
           keep_names(&in->labels.ids, stream->features, error);
}

/* A pass over the batches before they are taken. It finds this rank's entries and precision, and
 * what the preparation needs to know. */
static bool count_batches(row_stream *stream, const prepare_options *options, column_survey *survey,
                          parnmf_error *error) {
    bool only = stream->routing.rounds == 1;
    for (int64_t batch = 0; batch < stream->routing.rounds; batch++) {
        if (!assemble(stream, batch, only, &stream->kept, error) ||
            !column_survey_add(survey, options, &stream->kept, stream->in.threads, error))
            return false;
        stream->entries += csr_entries(&stream->kept);
        if (stream->kept.values64)
            stream->precision = PARNMF_DOUBLE;
        if (!only)
            csr_free(&stream->kept);
    }
    return true;
}

/* Collective. Brings `entries` and `precision` to what they will be after the preparation, which
 * drops whole columns and nothing else. `own_documents` counts this rank's entries in each. */
static void measure(row_stream *stream, const double *own_documents) {
    const preparation *plan = &stream->plan;
    for (int64_t j = 0; own_documents && j < plan->source_cols; j++)
        if (preparation_target(plan, j) == DROPPED)
            stream->entries -= (int64_t)own_documents[j];
    bool wide = plan->factors || stream->precision == PARNMF_DOUBLE;
    stream->precision =
        all_reduce_int64(stream->in.comm, wide, MPI_MAX) ? PARNMF_DOUBLE : PARNMF_SINGLE;
}

static column_facts facts_of(const loader *in) {
    return (column_facts){.cols = in->cols,
                          .names = &in->column_names,
                          .weights = in->column_weights,
                          .recipe = in->recipe,
                          .ids = &in->labels.ids,
                          .may_match_none = in->format == &texts_format};
}

static bool plan_own_columns(row_stream *stream, bool measuring, parnmf_error *error) {
    loader *in = &stream->in;
    keep_feature_type(stream, error);
    column_facts source = facts_of(in);
    prepare_options options = in->options->prepare;
    if (in->format->is_raw_text)
        options = prepare_options_for_text(options, in->rows);
    SCOPED_BY(column_survey_free) column_survey survey = {0};
    bool prepares = prepare_options_any(&options),
         of_genes = prepares_genes(&options) && !in->missing;
    SCOPED double *own_documents =
        measuring && prepares ? allocate(in->cols, sizeof(double), error) : NULL;
    if ((measuring || prepares) && !failed(error) &&
        column_survey_begin(&survey, &options, &source, error) &&
        count_batches(stream, &options, &survey, error) && own_documents)
        memcpy(own_documents, survey.counts.documents, (size_t)in->cols * sizeof(double));
    if (!agree(in->comm, error) ||
        !preparation_plan(in->comm, &options, &source, &survey, &stream->plan, in->recipe, error))
        return false;
    if (measuring)
        measure(stream, own_documents);
    for (int64_t j = 0; of_genes && !source.weights && j < in->cols && !failed(error); j++)
        append_name_or_number(&stream->genes, source.names, j, error);
    return keep_names(&in->labels.ids, stream->plan.targets, error);
}

static bool check_missing(const row_stream *stream, parnmf_error *error) {
    const loader *in = &stream->in;
    if (in->missing && in->format->is_raw_text)
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "`missing` is for matrices; a word that a text lacks is a zero");
    bool by_rows = (stream->plan.factors && !stream->plan.unit_variance) ||
                   in->options->prepare.variable_genes;
    return !in->missing || !by_rows ||
           fail(error, PARNMF_BAD_ARGUMENT,
                "`missing` cannot go with `tfidf` or `variable_genes`, which need all of a row");
}

static bool plan_model_columns(row_stream *stream, const dataset *trained, parnmf_error *error) {
    loader *in = &stream->in;
    const input_options *o = in->options;
    column_facts source = facts_of(in);
    column_facts model = {trained->block.cols, &trained->column_names, trained->column_weights,
                          trained->recipe, &trained->column_ids};
    preparation_match(&source, &model, &stream->plan, error);
    if (!o->adds_terms || !may_add_terms(&source, &model))
        return !failed(error);
    prepare_options options =
        options_for_new_terms(o->prepare, model.recipe, in->format->is_raw_text, o->earlier_rows);
    SCOPED_BY(column_survey_free) column_survey survey = {0};
    if (!failed(error) && column_survey_begin(&survey, &options, &source, error))
        count_batches(stream, &options, &survey, error);
    return agree(in->comm, error) && preparation_add_terms(in->comm, &options, &source, &survey,
                                                           o->earlier_rows, &stream->plan, error);
}

static bool plan_columns(row_stream *stream, const stream_setup *setup, parnmf_error *error) {
    loader *in = &stream->in;
    const dataset *model = setup->trained;
    stream->stored_cols = in->cols;
    if (model)
        plan_model_columns(stream, model, error);
    else
        plan_own_columns(stream, setup->measure, error);
    check_missing(stream, error);
    if (model) /* they are the source's, in its own order */
        names_free(&in->labels.ids);
    names_free(&in->column_names);
    free(in->column_weights);
    in->column_names = stream->plan.names;
    in->column_weights = stream->plan.weights;
    stream->plan.names = (name_list){0};
    stream->plan.weights = NULL;
    return agree(in->comm, error);
}

bool row_stream_open(MPI_Comm comm, int threads, const parnmf_input *input,
                     const input_options *options, const stream_setup *setup, row_stream *stream,
                     parnmf_error *error) {
    bool moves = (input && input->path_count > 1) || options->transpose ||
                 (setup->trained && recipe_transposes(setup->trained->recipe));
    bool as_read = !moves && !options->missing && !prepare_options_any(&options->prepare);
    bool has_room = options->room.bytes > 0 && input && (input->paths || input->read_text);
    const char *folder = has_room ? options->room.folder : setup->spill_folder;
    *stream = (row_stream){.in = {.comm = comm,
                                  .threads = threads,
                                  .options = &stream->options,
                                  .trained = setup->trained,
                                  .signed_values = setup->statistics && !options->prepare.tfidf &&
                                                   !prepares_genes(&options->prepare),
                                  .spill = spill_create(0, folder),
                                  .row_names = spill_create(0, folder),
                                  .statistics = as_read ? setup->statistics : NULL},
                           .options = *options,
                           .moves = moves};
    loader *in = &stream->in;
    divide_buffer(stream, setup->buffer_bytes);
    if (has_room)
        watch_room(stream);
    if (!loader_read(in, input, error))
        return false;
    stream->too_large = has_room && !in->missing &&
                        exceeds_room(stream, (stored_size){in->rows, in->cols, in->entries});
    return route(stream, stream->too_large ? room_buffer(options->room.bytes) : setup->buffer_bytes,
                 error) &&
           plan_columns(stream, setup, error);
}

static int64_t count_filled_rows(const csr *rows) {
    int64_t filled = 0;
    for (int64_t i = 0; i < rows->rows; i++)
        filled += rows->offsets[i + 1] > rows->offsets[i];
    return filled;
}

bool row_stream_take(row_stream *stream, int64_t batch, csr *rows, parnmf_error *error) {
    *rows = stream->kept;
    stream->kept = (csr){0};
    if (!rows->offsets && !assemble(stream, batch, true, rows, error))
        return false;
    int64_t filled = count_filled_rows(rows);
    if (!preparation_apply(&stream->plan, rows, stream->in.threads, error))
        return false;
    stream->emptied_rows += filled - count_filled_rows(rows);
    return true;
}

bool row_stream_borrow(const row_stream *stream, csr *rows) {
    const spill_buffer *spill = &stream->in.spill;
    const fragment *p = spill->count == 1 ? &spill->fragments[0].fragment : NULL;
    bool as_given = stream->in_place && stream->in.missing != PARNMF_MISSING_NAN &&
                    !stream->features && !stream->plan.targets && !stream->plan.factors && p &&
                    p->borrowed && p->clean && !p->by_column;
    if (as_given) {
        *rows = p->matrix;
        rows->missing = stream->in.missing;
    }
    return as_given;
}

void row_stream_close(row_stream *stream) {
    loader_free(&stream->in);
    routing_free(&stream->routing);
    preparation_free(&stream->plan);
    csr_free(&stream->kept);
    release(&stream->features);
    names_free(&stream->genes);
}
