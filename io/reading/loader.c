#include "io/reading/loader.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/join.h"
#include "io/reading/recipe.h"
#include "io/reading/samples.h"
#include "io/reading/shard_list.h"
#include "io/reading/terms.h"
#include "io/text/name_file.h"

/* What is known while the shards are being stacked. */
typedef struct {
    loader *in;
    shard_list shards;
    input_options options; /* with what a model's recipe adds */
    column_join join;
    name_list vocabulary;     /* from --vocab */
    spill_buffer given_names; /* from --row-names */
    int64_t given_rows;
    range *nameless; /* the rows of the shards that name none */
    int nameless_count;
    range *cells; /* for each shard, its rows if they may be named as those of another are */
    bool barcodes;
    int64_t fewest_columns; /* of a shard that states them, or 0 */
    index_base base;        /* of the open axes: that of the options, until the shards show it */
    bool saw_index_zero, open_rows, any_open_axis;

    /* For the notes. */
    bool transposed;    /* the first shard */
    bool restarts_rows; /* shards of triplets, which a user may expect to be merged */
    bool lines_are_documents, ratings;
    int64_t blank_lines;
} stacking;

static void stacking_free(stacking *st) {
    shard_list_free(&st->shards);
    join_free(&st->join);
    names_free(&st->vocabulary);
    spill_free(&st->given_names);
    free(st->nameless);
    free(st->cells);
}

static void note(loader *in, const char *text, parnmf_error *error) {
    names_append(&in->notes, text, strlen(text), error);
}

/* The width that --vocab or a model gives the matrix, or 0. */
static int64_t known_width(const stacking *st) {
    const dataset *model = st->in->trained;
    if (st->options.vocab || !model)
        return st->vocabulary.count;
    column_facts facts = {model->block.cols, &model->column_names, NULL, model->recipe};
    return preparation_source_width(&facts);
}

/* An index 0 shows that indices count from 0. One that is too large for that shows they count from
 * 1. */
static bool settle_base(stacking *st, const char *path, bool too_large, parnmf_error *error) {
    if (st->base == BASE_AUTO && (st->saw_index_zero || too_large))
        st->base = st->saw_index_zero ? BASE_ZERO : BASE_ONE;
    if (st->base == BASE_ONE && st->saw_index_zero)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s has an index 0, but an earlier shard counts from 1", path);
    return st->base != BASE_AUTO ||
           fail(error, PARNMF_BAD_INPUT,
                "%s has no index 0, so its indices may count from 0 or from 1; say which with "
                "`index_base=0` or `index_base=1`; identifiers in CSV take `index_base=names`",
                path);
}

/* Puts a shard's rows below the earlier ones. The base of open rows must be settled now, since the
 * next shard's first row depends on it. `own` tells whether this rank has the shard's fragments. */
static bool stack_rows(stacking *st, const shard *s, bool own, parnmf_error *error) {
    loader *in = st->in;
    st->saw_index_zero |= s->saw_index_zero;
    int64_t width = s->open_rows && s->open_columns ? known_width(st) : 0;
    bool too_large =
        (st->options.row_names && s->rows > st->given_rows) || (width > 0 && s->cols > width);
    if (s->open_rows && !settle_base(st, s->path, too_large, error))
        return false;
    int64_t base = s->open_rows && st->base == BASE_ONE;
    range rows = {in->rows, max64(s->rows - base, 0)};
    if (__builtin_add_overflow(rows.first, rows.count, &in->rows))
        return fail(error, PARNMF_BAD_INPUT, "%s: too many rows", s->path);
    if (own) {
        spill_shift(&in->spill, s->first_fragment, PARNMF_W, rows.first - base);
        spill_shift(&in->row_names, s->first_run, PARNMF_W, rows.first);
    }
    in->has_row_names |= s->has_row_names;
    if (!s->has_row_names)
        st->nameless[st->nameless_count++] = rows;
    bool several = st->shards.count > 1;
    st->open_rows = s->open_rows && !several;
    st->any_open_axis |= s->open_rows || s->open_columns;
    st->restarts_rows |= several && !st->options.transpose && (s->open_rows || s->keyed_rows);
    st->blank_lines += s->blank_lines;
    st->ratings |= s->ratings;
    if (!s->keyed_columns && !s->open_columns && rows.count > 0)
        st->fewest_columns = st->fewest_columns ? min64(st->fewest_columns, s->cols) : s->cols;
    return true;
}

/* Collective. Reads and stacks consecutive shards: one that all ranks split, or one for each rank.
 * In the second case every rank gets a copy of each `shard`, for its shape and flags only. */
static bool read_shards(stacking *st, const parnmf_input *input, range round, parnmf_error *error) {
    loader *in = st->in;
    const shard_list *list = &st->shards;
    MPI_Comm across_shards = list->read_whole ? in->comm : MPI_COMM_SELF;
    int own_place = comm_rank(across_shards);
    SCOPED_BY(shard_free)
    shard own = {.comm = list->read_whole ? MPI_COMM_SELF : in->comm,
                 .threads = in->threads,
                 .input = input->paths ? NULL : input,
                 .options = &st->options,
                 .fragment_entries = in->fragment_entries,
                 .signed_values = in->signed_values,
                 .fragments = &in->spill,
                 .name_runs = &in->row_names,
                 .first_fragment = in->spill.count,
                 .first_run = in->row_names.count,
                 .statistics = in->statistics};
    if (own_place < round.count) {
        own.path = list->paths[round.first + own_place];
        shard_read(&own, matrix_formats[list->formats[round.first + own_place]], error);
    }
    if (round.first == 0) {
        in->details = json_incref(own.details);
        in->recipe = own.recipe ? json_incref(own.recipe) : json_object();
        in->keeps_own_rows = own.input && !own.transposed;
        in->own_rows = own.own_rows;
        st->transposed = own.transposed;
    }
    SCOPED shard *all =
        all_gather(across_shards, &own, own_place < round.count, sizeof own, &round.count, error);
    for (int64_t i = 0; all && i < round.count && !failed(error); i++) {
        all[i].path = list->paths[round.first + i];
        const matrix_format *format = matrix_formats[list->formats[round.first + i]];
        st->lines_are_documents |= format == &text_format;
        st->barcodes |= format->has_barcodes;
        if (all[i].has_row_names && !all[i].transposed &&
            (format->has_barcodes || format == &h5ad_format))
            st->cells[round.first + i] = (range){in->rows, all[i].rows};
        stack_rows(st, &all[i], i == own_place, error);
    }
    if (all && !failed(error))
        join_add(&st->join, across_shards, all, round.count, &own, error);
    return agree(in->comm, error);
}

/* Settles the base and the width of open columns. svmlight counts from 1 by definition. If such a
 * file did count from 0, assuming 1 only drops an empty first column, which is harmless unless it
 * shifts the columns against --vocab or a model. */
static bool settle_open_columns(stacking *st, parnmf_error *error) {
    loader *in = st->in;
    int64_t width = known_width(st);
    bool harmless = in->format == &svmlight_format && width == 0;
    if (st->base == BASE_AUTO && harmless && !st->saw_index_zero)
        note(in,
             "no index is 0, so they count from 1, as svmlight's do; `index_base=0` says otherwise",
             error);
    if (!settle_base(st, st->shards.paths[0], harmless || (width > 0 && in->cols > width), error))
        return false;
    int64_t base = st->base == BASE_ONE;
    spill_shift(&in->spill, 0, PARNMF_H, -base);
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
                    ? "; if its samples are its columns, add `transpose`"
                    : "");
}

static bool name_rows(stacking *st, parnmf_error *error) {
    loader *in = st->in;
    if (st->options.row_names) {
        spill_buffer own_names = in->row_names;
        in->row_names = st->given_names;
        st->given_names = own_names;
        return in->has_row_names = st->given_rows == in->rows ||
                                   refuse_name_count(st, PARNMF_W, st->given_rows, error);
    }
    for (int i = 0; in->has_row_names && i < st->nameless_count; i++) {
        range share = even_share(st->nameless[i].count, comm_size(in->comm), comm_rank(in->comm));
        share.first += st->nameless[i].first;
        if (!name_runs_copy(&in->row_names, share, &(name_list){0}, error))
            return false;
    }
    return true;
}

static bool name_columns(stacking *st, parnmf_error *error) {
    loader *in = st->in;
    name_list *names = st->options.vocab ? &st->vocabulary : &st->join.names;
    if (st->options.vocab && st->join.all_keyed)
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "`vocab` names numbered columns, and those of %s are words already",
                    st->shards.paths[0]);
    if (st->options.vocab && names->count != in->cols)
        return refuse_name_count(st, PARNMF_H, names->count, error);
    in->column_names = *names;
    *names = (name_list){0};
    in->labels = st->join.labels;
    st->join.labels = (feature_labels){0};
    if (st->options.vocab || in->column_names.count == 0) /* IDs must not overrule `vocab` */
        names_free(&in->labels.ids);
    return true;
}

/* Guards against a damaged header or index. A few new rows may be as wide as their model. */
static bool check_dimensions(const stacking *st, int64_t entries, parnmf_error *error) {
    const loader *in = st->in;
    int64_t limit = dimension_limit(entries);
    if (in->format == &arrays_format ||
        (in->rows <= limit && in->cols <= max64(limit, known_width(st))))
        return true;
    return fail(error, PARNMF_BAD_INPUT,
                "%s: %lld rows and %lld columns for only %lld entries; the limit on each is 2^25, "
                "plus %d for each entry",
                st->shards.paths[0], (long long)in->rows, (long long)in->cols, (long long)entries,
                DIMENSION_PER_ENTRY);
}

static void add_notes(const stacking *st, parnmf_error *error) {
    loader *in = st->in;
    SCOPED char *blank = format_text(error,
                                     "blank lines (%lld) are kept as empty documents, so that rows "
                                     "and lines have the same numbers",
                                     (long long)st->blank_lines);
    if (st->lines_are_documents && st->shards.count > 1 && !st->options.format)
        note(in,
             "each line of the text files is taken as a document; `from=text-folder` takes each "
             "file as one",
             error);
    if (st->shards.empty_parts > 0)
        note(in, "some shards are empty, and add no rows", error);
    if (st->ratings && !st->options.missing)
        note(in,
             "these are ratings; `missing=absent` takes an item that was not rated for unknown, "
             "not 0",
             error);
    if (failed(&st->join.warning))
        note(in, st->join.warning.message, error);
    if (blank && st->blank_lines > 0)
        note(in, blank, error);
    if (st->options.inherited_layer && json_object_size(in->recipe) == 0)
        note(in, "reading the same `layer` as the model was fitted on", error);
    if (st->options.inherited_transpose && st->transposed)
        note(in, "reading with `transpose`, as the model was fitted; `no_transpose` says otherwise",
             error);
    if (st->restarts_rows)
        note(in,
             "each shard of triplets has rows of its own; to merge rows across shards, join the "
             "files",
             error);
}

/* The --index-base that a model passes on. If its triplets were keyed by names, new triplets are
 * too, even where those hold only numbers. */
static index_base base_for_new_rows(const stacking *st) {
    bool keyed_triplets = st->join.all_keyed && !st->in->format->is_raw_text;
    return st->any_open_axis ? st->base : keyed_triplets ? BASE_NAMES : BASE_AUTO;
}

/* Two ways in which an unknown cell could pass for a zero. Only `info` takes signed values,
 * and it does no harm. */
static bool check_unknown_cells(const stacking *st, parnmf_error *error) {
    const loader *in = st->in;
    if (in->missing == PARNMF_MISSING_NAN && st->fewest_columns && st->fewest_columns < in->cols)
        return fail(error, PARNMF_BAD_INPUT,
                    "some shards lack columns, which `missing=nan` would take for zeros; add them "
                    "as NaN, or for tables give `missing=absent`");
    return in->missing || st->options.missing_is_given || in->signed_values ||
           recipe_missing(in->recipe) != PARNMF_MISSING_ABSENT ||
           fail(error, PARNMF_BAD_INPUT,
                "%s was converted with `missing=absent`; give that again, or `missing=none` to "
                "take its unknown cells for zeros",
                st->shards.paths[0]);
}

static bool finish_stack(stacking *st, int64_t entries, parnmf_error *error) {
    loader *in = st->in;
    if (!join_finish(&st->join, &in->spill, !in->format->is_raw_text, in->threads, error))
        return false;
    in->cols = st->join.cols;
    in->column_weights = st->join.weights;
    st->join.weights = NULL;
    if (st->open_rows)
        in->rows = max64(in->rows, st->given_rows);
    add_notes(st, error);
    return check_unknown_cells(st, error) && (!st->join.open || settle_open_columns(st, error)) &&
           check_dimensions(st, entries, error) && name_columns(st, error) &&
           name_rows(st, error) &&
           recipe_record_reading(in->recipe, in->format, &st->options, base_for_new_rows(st),
                                 error);
}

static bool read_given_names(stacking *st, parnmf_error *error) {
    const loader *in = st->in;
    st->given_names = spill_create(in->row_names.budget, in->row_names.folder);
    parnmf_error own = {0};
    if (st->options.vocab && !read_names(st->options.vocab, WHOLE_LINE, &st->vocabulary, &own))
        record_failure(error, own.status, "`vocab` takes a file of names: %s", own.message);
    if (st->options.row_names && !failed(error) &&
        !read_row_names(in->comm, st->options.row_names, &st->given_names, &st->given_rows, &own))
        record_failure(error, own.status, "`row_names` takes a file of names: %s", own.message);
    return agree(in->comm, error);
}

static int64_t count_entries(const loader *in) {
    int64_t entries = in->statistics ? in->statistics->entries : 0;
    for (int64_t i = 0; i < in->spill.count; i++)
        entries += in->spill.fragments[i].entries;
    return all_reduce_int64(in->comm, entries, MPI_SUM);
}

/* Collective. Finds the shards' formats, and adds to the options what a model of the first shard's
 * format was read with. A model's --text-field also helps to recognize a CSV of documents. */
static bool list_shards(stacking *st, const parnmf_input *input, parnmf_error *error) {
    loader *in = st->in;
    const json_t *recipe = in->trained ? in->trained->recipe : NULL;
    input_options for_detection = st->options;
    recipe_follow(recipe, &text_csv_format, &for_detection);
    if (!shard_list_create(in->comm, input, &for_detection, &st->shards, error))
        return false;
    in->format = matrix_formats[st->shards.formats[0]];
    in->all_raw_text = true;
    for (int i = 0; i < st->shards.count; i++)
        in->all_raw_text &= matrix_formats[st->shards.formats[i]]->is_raw_text;
    recipe_follow(recipe, in->format, &st->options);
    st->options.columns_are_known |=
        in->trained && in->trained->column_names.count > 0 && !st->options.transpose;
    st->base = st->options.index_base;
    in->missing = st->options.missing;
    if (in->format == &text_format && !st->options.format &&
        recipe_has_format(recipe, &text_folder_format))
        return fail(error, PARNMF_BAD_INPUT,
                    "the model's documents were whole files, and %s may be one document or one on "
                    "each line; say which with `from=text-folder` (one) or `from=text` (lines)",
                    st->shards.paths[0]);
    return true;
}

bool loader_read(loader *in, const parnmf_input *input, parnmf_error *error) {
    SCOPED_BY(stacking_free) stacking st = {.in = in, .options = *in->options};
    if (!list_shards(&st, input, error))
        return false;
    int count = st.shards.count, step = st.shards.read_whole ? comm_size(in->comm) : 1;
    st.nameless = allocate(count, sizeof(range), error);
    st.cells = allocate_zeroed(count, sizeof(range), error);
    if (!read_given_names(&st, error))
        return false;
    for (int first = 0; first < count; first += step)
        if (!read_shards(&st, input, (range){first, min64(step, count - first)}, error))
            return false;
    if (count > 1 && !number_samples(in->comm, &in->row_names, st.cells, count, st.barcodes, error))
        return false;
    in->entries = count_entries(in);
    finish_stack(&st, in->entries, error);
    return agree(in->comm, error) && settle_terms(in, &st.options, error);
}

void loader_free(loader *in) {
    spill_free(&in->spill);
    spill_free(&in->row_names);
    names_free(&in->column_names);
    feature_labels_free(&in->labels);
    names_free(&in->notes);
    release(&in->column_weights);
    json_decref(in->recipe);
    json_decref(in->details);
    in->recipe = in->details = NULL;
}
