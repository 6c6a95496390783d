#include "io/reading/intake.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/hdf5/h5.h"
#include "io/reading/format_table.h"
#include "io/reading/join.h"
#include "io/text/name_file.h"

#include <string.h>
#include <sys/stat.h>

enum { DIMENSION_PER_ENTRY = 100 };

/* An intake at work. */
typedef struct {
    intake *in;
    int count;
    char *const *paths;
    input_options options; /* with what a model's recipe adds */
    column_join join;
    name_list vocabulary;
    pile given_names; /* by --row-names */
    int64_t given_rows;
    range *nameless; /* the rows of the shards that name none */
    int nameless_count;
    bool saw_index_zero, open_rows, any_open_axis;
    bool restarts_rows; /* shards of triplets, which a user may expect to be merged */
} stacking;

/* A shard, with what came of it on this rank. */
typedef struct {
    shard shard;
    piece_sink sink;
} shard_result;

static void stacking_free(stacking *st) {
    join_free(&st->join);
    names_free(&st->vocabulary);
    pile_free(&st->given_names);
    free(st->nameless);
}

static void result_free(shard_result *result) {
    shard_free(&result->shard);
}

static void note(intake *in, const char *text, parnmf_error *error) {
    names_append(&in->notes, text, strlen(text), error);
}

/* New rows in a model's format are read as its own were, unless the options say otherwise. */
static void follow_recipe(const dataset *trained, const matrix_format *format,
                          input_options *options) {
    const json_t *recipe = trained ? trained->recipe : NULL;
    const char *name = json_string_value(json_object_get(recipe, "format"));
    if (!name || strcmp(name, format->name) != 0)
        return;
    const json_t *base = json_object_get(recipe, "index_base");
    if (base && options->index_base == BASE_AUTO)
        options->index_base = json_integer_value(base) ? BASE_ONE : BASE_ZERO;
    options->inherited_transpose =
        !options->transpose && !options->no_transpose && recipe_transposes(recipe);
    options->transpose |= options->inherited_transpose;
    options->model_turned_back = json_is_true(json_object_get(recipe, "turned_back"));
    const char *layer = json_string_value(json_object_get(recipe, "layer"));
    options->inherited_layer = layer && !options->layer;
    if (options->inherited_layer)
        options->layer = layer;
    if (!options->text_field)
        options->text_field = json_string_value(json_object_get(recipe, "text_field"));
}

static piece_sink next_sink(intake *in) {
    return (piece_sink){&in->pile, &in->row_names, in->census, in->pile.count, in->row_names.count};
}

static bool read_shard(stacking *st, MPI_Comm comm, int index, shard_result *result,
                       parnmf_error *error) {
    intake *in = st->in;
    result->sink = next_sink(in);
    result->shard = (shard){comm,
                            in->threads,
                            st->paths[index],
                            &st->options,
                            in->piece_entries,
                            in->signed_values,
                            .sink = &result->sink};
    const matrix_format *format = format_choose(comm, st->paths[index], in->options->format, error);
    return format && shard_read(&result->shard, format, error);
}

static bool refuse_open_base(const char *path, parnmf_error *error) {
    return fail(error, PARNMF_BAD_INPUT,
                "%s has no index 0, so its indices may count from 0 or from 1; say which with "
                "--index-base 0 or --index-base 1",
                path);
}

/* What the largest index must be compared with, if anything, to show that indices count from 1. */
static int64_t known_width(const stacking *st) {
    const dataset *model = st->in->trained;
    if (st->options.vocab || !model)
        return st->vocabulary.count;
    column_facts facts = {model->block.cols, &model->column_names, NULL, model->recipe};
    return preparation_source_width(&facts);
}

static bool settle_base(stacking *st, const char *path, bool reaches_past_zero_based,
                        parnmf_error *error) {
    if (st->options.index_base == BASE_AUTO && (st->saw_index_zero || reaches_past_zero_based))
        st->options.index_base = st->saw_index_zero ? BASE_ZERO : BASE_ONE;
    if (st->options.index_base == BASE_ONE && st->saw_index_zero)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s has an index 0, but an earlier shard counts from 1", path);
    return st->options.index_base != BASE_AUTO || refuse_open_base(path, error);
}

/* Local, with the same outcome on every rank. */
static bool stack(stacking *st, shard_result *result, parnmf_error *error) {
    intake *in = st->in;
    shard *s = &result->shard;
    st->saw_index_zero |= s->saw_index_zero;
    st->open_rows = s->open_rows && st->count == 1;
    st->any_open_axis |= s->open_rows || s->open_columns;
    bool counts_from_one = (st->options.row_names && s->rows > st->given_rows) ||
                           (s->open_columns && known_width(st) && s->cols > known_width(st));
    if (s->open_rows && !settle_base(st, s->path, counts_from_one, error))
        return false;
    st->restarts_rows |= st->count > 1 && !st->options.transpose && (s->open_rows || s->keyed_rows);
    int64_t base = s->open_rows && st->options.index_base == BASE_ONE;
    for (int64_t i = result->sink.first_piece; i < in->pile.count; i++)
        piece_shift(&in->pile.pieces[i], PARNMF_W, in->rows - base);
    for (int64_t i = result->sink.first_run; i < in->row_names.count; i++)
        piece_shift(&in->row_names.pieces[i], PARNMF_W, in->rows);
    in->has_row_names |= result->sink.has_row_names;
    if (!result->sink.has_row_names)
        st->nameless[st->nameless_count++] = (range){in->rows, max64(s->rows - base, 0)};
    if (__builtin_add_overflow(in->rows, max64(s->rows - base, 0), &in->rows))
        return fail(error, PARNMF_BAD_INPUT, "%s: too many rows", s->path);
    if (s->note && in->notes.count == 0)
        note(in, s->note, error);
    if (!in->details) {
        in->details = s->details ? json_incref(s->details) : json_object();
        in->recipe = s->recipe ? json_incref(s->recipe) : json_object();
    }
    return !failed(error) && join_add(&st->join, s, &in->pile, result->sink.first_piece, error);
}

/* The owner's bytes, in new memory on every rank; NULL on all of them on failure. */
static char *share_bytes(MPI_Comm comm, int owner, const char *bytes, int64_t count,
                         parnmf_error *error) {
    broadcast(comm, owner, &count, 1, sizeof count);
    char *copy = allocate(count, 1, error);
    if (!agree(comm, error)) {
        free(copy);
        return NULL;
    }
    if (owner == comm_rank(comm) && count > 0)
        memcpy(copy, bytes, (size_t)count);
    broadcast(comm, owner, copy, count, 1);
    return copy;
}

/* Tells every rank the shape and the columns of a shard that one rank has read. */
static bool share_result(intake *in, int owner, const char *path, shard_result *result,
                         parnmf_error *error) {
    shard *s = &result->shard, told = *s;
    broadcast(in->comm, owner, &told, 1, sizeof told);
    int64_t note_bytes = s->note ? (int64_t)strlen(s->note) + 1 : 0;
    SCOPED char *text =
        share_bytes(in->comm, owner, s->column_names.text, told.column_names.bytes, error);
    SCOPED char *remark = share_bytes(in->comm, owner, s->note, note_bytes, error);
    if (!text || !remark)
        return false;
    if (owner != comm_rank(in->comm)) {
        *s = (shard){.threads = in->threads,
                     .path = path,
                     .rows = told.rows,
                     .cols = told.cols,
                     .keyed_columns = told.keyed_columns,
                     .open_rows = told.open_rows,
                     .open_columns = told.open_columns,
                     .saw_index_zero = told.saw_index_zero};
        s->note = told.note ? format_text(error, "%s", remark) : NULL;
        result->sink = next_sink(in);
        names_append_all(&s->column_names, text, told.column_names.bytes, error);
    }
    broadcast(in->comm, owner, &result->sink.has_row_names, 1, sizeof(bool));
    return agree(in->comm, error);
}

/* The shards from `first` on, one for each rank. */
static bool read_wave(stacking *st, int first, parnmf_error *error) {
    MPI_Comm comm = st->in->comm;
    int rank = comm_rank(comm), shards = (int)min64(comm_size(comm), st->count - first);
    SCOPED_BY(result_free) shard_result own = {0};
    if (rank < shards)
        read_shard(st, MPI_COMM_SELF, first + rank, &own, error);
    for (int owner = 0; owner < shards && agree(comm, error); owner++) {
        SCOPED_BY(result_free) shard_result other = {0};
        shard_result *result = owner == rank ? &own : &other;
        if (share_result(st->in, owner, st->paths[first + owner], result, error))
            stack(st, result, error);
    }
    return agree(comm, error);
}

static bool read_together(stacking *st, int index, parnmf_error *error) {
    SCOPED_BY(result_free) shard_result result = {0};
    if (read_shard(st, st->in->comm, index, &result, error))
        stack(st, &result, error);
    return agree(st->in->comm, error);
}

/* Ranks take whole shards if there are enough of about one size: small and compressed ones do not
 * split well. HDF5 files do, and only they carry weights and a recipe. */
static bool suits_waves(const stacking *st) {
    int ranks = comm_size(st->in->comm);
    bool suits = ranks > 1 && st->count >= ranks;
    int64_t total = 0, largest = 0;
    for (int i = 0; suits && comm_rank(st->in->comm) == 0 && i < st->count; i++) {
        struct stat status = {0};
        suits = stat(st->paths[i], &status) == 0 && !h5_is_hdf5(st->paths[i]);
        total += status.st_size;
        largest = max64(largest, status.st_size);
    }
    return all_reduce_int64(st->in->comm, suits && largest <= 3 * total / ranks / 2, MPI_MIN);
}

static bool read_shards(stacking *st, parnmf_error *error) {
    bool in_waves = suits_waves(st);
    for (int i = 0; i < st->count; i += in_waves ? comm_size(st->in->comm) : 1)
        if (!(in_waves ? read_wave(st, i, error) : read_together(st, i, error)))
            return false;
    return true;
}

/* svmlight counts from 1 by definition. If such a file did count from 0, all that is lost is an
 * empty first column, unless names or a model would be shifted against the columns. */
static bool close_columns(stacking *st, parnmf_error *error) {
    intake *in = st->in;
    int64_t width = known_width(st);
    bool harmless = in->format == &svmlight_format && width == 0;
    if (st->options.index_base == BASE_AUTO && harmless && !st->saw_index_zero)
        note(in,
             "no index is 0, so they count from 1, as svmlight's do; --index-base 0 says otherwise",
             error);
    if (!settle_base(st, st->paths[0], harmless || (width > 0 && in->cols > width), error))
        return false;
    int64_t base = st->options.index_base == BASE_ONE;
    for (int64_t i = 0; i < in->pile.count; i++)
        piece_shift(&in->pile.pieces[i], PARNMF_H, -base);
    in->cols = max64(in->cols - base, width);
    return !failed(error);
}

static bool refuse_name_count(const stacking *st, parnmf_factor axis, int64_t count,
                              parnmf_error *error) {
    bool rows = axis == PARNMF_W;
    return fail(error, PARNMF_BAD_INPUT, "%s has %lld names, but the matrix has %lld %s%s",
                rows ? st->options.row_names : st->options.vocab, (long long)count,
                (long long)(rows ? st->in->rows : st->in->cols), rows ? "rows" : "columns",
                count == (rows ? st->in->cols : st->in->rows)
                    ? "; if its samples are its columns, add --transpose"
                    : "");
}

static bool name_rows(stacking *st, parnmf_error *error) {
    intake *in = st->in;
    if (st->options.row_names) {
        pile own_names = in->row_names;
        in->row_names = st->given_names;
        st->given_names = own_names;
        return in->has_row_names = st->given_rows == in->rows ||
                                   refuse_name_count(st, PARNMF_W, st->given_rows, error);
    }
    for (int i = 0; in->has_row_names && i < st->nameless_count; i++) {
        range share = even_share(st->nameless[i].count, comm_size(in->comm), comm_rank(in->comm));
        share.first += st->nameless[i].first;
        if (!name_runs_number(&in->row_names, share, error))
            return false;
    }
    return true;
}

static bool name_columns(stacking *st, parnmf_error *error) {
    intake *in = st->in;
    name_list *names = st->options.vocab ? &st->vocabulary : &st->join.names;
    if (st->options.vocab && st->join.all_keyed)
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "--vocab names numbered columns, and those of %s are words already",
                    st->paths[0]);
    if (st->options.vocab && names->count != in->cols)
        return refuse_name_count(st, PARNMF_H, names->count, error);
    in->column_names = *names;
    *names = (name_list){0};
    return true;
}

static bool check_dimensions(const stacking *st, int64_t entries, parnmf_error *error) {
    const intake *in = st->in;
    int64_t limit = TRUSTED_DIMENSION + DIMENSION_PER_ENTRY * entries;
    if (in->rows <= limit && in->cols <= limit)
        return true;
    return fail(error, PARNMF_BAD_INPUT,
                "%s: %lld rows and %lld columns for only %lld entries; the limit on each is 2^25, "
                "plus %d for each entry",
                st->paths[0], (long long)in->rows, (long long)in->cols, (long long)entries,
                DIMENSION_PER_ENTRY);
}

static void record_text(json_t *recipe, const char *key, const char *text) {
    if (text && json_object_set_new(recipe, key, json_string(text)) != 0)
        json_object_set_new(recipe, key, json_string("(not UTF-8)"));
}

/* For the record only: new rows inherit none of these, and a resumed fit does not compare them. */
static void record_given_options(const input_options *o, json_t *recipe) {
    static const char *const answers[] = {[ANSWER_YES] = "yes", [ANSWER_NO] = "no"};
    static const char *const marks[] = {[DECIMAL_POINT] = "point", [DECIMAL_COMMA] = "comma"};
    record_text(recipe, "vocab", o->vocab);
    record_text(recipe, "row_names", o->row_names);
    record_text(recipe, "id_field", o->id_field);
    record_text(recipe, "header", answers[o->header]);
    record_text(recipe, "name_column", answers[o->name_column]);
    record_text(recipe, "triplet", o->triplet);
    record_text(recipe, "delimiter", o->delimiter ? (char[]){o->delimiter, 0} : NULL);
    record_text(recipe, "decimal", marks[o->decimal]);
}

static bool write_recipe(const stacking *st, parnmf_error *error) {
    const input_options *o = &st->options;
    json_t *recipe = st->in->recipe;
    record_given_options(o, recipe);
    json_t *reading =
        json_pack("{s:s, s:b, s:s*, s:s*, s:o*}", "format", st->in->format->name, "transpose",
                  o->transpose, "layer", o->layer, "text_field", o->text_field, "index_base",
                  st->any_open_axis ? json_integer(o->index_base == BASE_ONE) : NULL);
    /* A converted file's own recipe tells of the original, in whose format new rows may come. */
    return json_object_update_missing_new(recipe, reading) == 0 ||
           fail(error, PARNMF_BAD_ARGUMENT, "--layer and --text-field take UTF-8 text");
}

static bool finish_stack(stacking *st, int64_t entries, parnmf_error *error) {
    intake *in = st->in;
    if (!join_finish(&st->join, &in->pile, !in->format->is_raw_text, in->threads, error))
        return false;
    in->cols = st->join.cols;
    in->column_weights = st->join.weights;
    st->join.weights = NULL;
    if (st->options.inherited_layer && json_object_size(in->recipe) == 0)
        note(in, "reading the same --layer as the model was fitted on", error);
    if (st->options.inherited_transpose && !recipe_transposes(in->recipe) &&
        st->options.model_turned_back == (json_object_get(in->recipe, "turned_back") != NULL))
        note(in, "reading with --transpose, as the model was fitted; --no-transpose says otherwise",
             error);
    if (st->restarts_rows)
        note(in,
             "each shard of triplets has rows of its own; to merge rows across shards, join the "
             "files",
             error);
    if (st->open_rows)
        in->rows = max64(in->rows, st->given_rows);
    return (!st->join.open || close_columns(st, error)) && check_dimensions(st, entries, error) &&
           name_columns(st, error) && name_rows(st, error) && write_recipe(st, error);
}

bool intake_read(intake *in, int count, char *const *paths, parnmf_error *error) {
    SCOPED_BY(stacking_free) stacking st = {in, count, paths, *in->options};
    if (!(in->format = format_choose(in->comm, paths[0], in->options->format, error)))
        return false;
    follow_recipe(in->trained, in->format, &st.options);
    st.given_names = pile_create(in->row_names.budget, in->row_names.folder);
    st.nameless = allocate(count, sizeof(range), error);
    if (st.options.vocab)
        read_names(st.options.vocab, WHOLE_LINE, &st.vocabulary, error);
    if (st.options.row_names && !failed(error))
        read_row_names(in->comm, st.options.row_names, &st.given_names, &st.given_rows, error);
    if (!agree(in->comm, error) || !read_shards(&st, error))
        return false;
    int64_t entries = in->census ? in->census->entries : 0;
    for (int64_t i = 0; i < in->pile.count; i++)
        entries += in->pile.pieces[i].entries;
    finish_stack(&st, all_reduce_int64(in->comm, entries, MPI_SUM), error);
    return agree(in->comm, error);
}

void intake_free(intake *in) {
    pile_free(&in->pile);
    pile_free(&in->row_names);
    names_free(&in->column_names);
    names_free(&in->notes);
    release(&in->column_weights);
    json_decref(in->recipe);
    json_decref(in->details);
    in->recipe = in->details = NULL;
}
