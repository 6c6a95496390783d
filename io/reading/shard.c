#include "io/reading/shard.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/fragment_builder.h"
#include "io/reading/keys.h"
#include "io/reading/recipe.h"
#include "io/reading/statistics.h"
#include "io/text/sequence.h"

#include <omp.h>
#include <string.h>

static bool check_offsets(const shard *s, const fragment *p, parnmf_error *error) {
    const csr matrix = p->matrix;
    for (int64_t major = 0; major < matrix.rows; major++)
        if (matrix.offsets[major + 1] < matrix.offsets[major])
            return fail(error, PARNMF_BAD_INPUT,
                        "%s: the offsets fall at %s %lld (counting from 0)", s->path,
                        p->by_column ? "column" : "row", (long long)major_index(p, major));
    return true;
}

static bool entry_passes(const shard *s, const csr *matrix, int64_t entry) {
    return (uint64_t)csr_column(matrix, entry) < (uint64_t)matrix->cols &&
           value_passes(s, csr_value(matrix, entry));
}

static bool refuse_entry(shard *s, const fragment *p, int64_t entry, parnmf_error *error) {
    int64_t major = lower_bound(p->matrix.offsets, p->matrix.rows, entry + 1) - 1;
    long long major_at = p->first == IN_SEQUENCE ? major : major_index(p, major);
    long long index = csr_column(&p->matrix, entry);
    bool outside = index < 0 || index >= p->matrix.cols;
    long long minor_at = outside ? index : index + p->shift;
    long long row = p->by_column ? minor_at : major_at, column = p->by_column ? major_at : minor_at;
    double value = csr_value(&p->matrix, entry);
    if (s->input && outside)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s %lld has the %s %lld, but there are %lld (counting from 0)",
                    p->by_column ? "column" : "row", major_at, p->by_column ? "row" : "column",
                    minor_at, (long long)p->matrix.cols);
    if (s->input)
        return fail(error, PARNMF_BAD_INPUT,
                    "row %lld, column %lld (counting from 0) is %g: values must be finite and not "
                    "negative%s",
                    row, column, value,
                    isnan(value) ? "; for unknown ones, give `missing=nan`" : "");
    if (outside)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s: row %lld, column %lld (counting from 0) is outside the matrix, which has "
                    "%lld %s",
                    s->path, row, column, (long long)p->matrix.cols,
                    p->by_column ? "rows" : "columns");
    __atomic_store_n(&s->refused_negative, value < 0 && value >= -DBL_MAX, __ATOMIC_RELAXED);
    return fail(error, PARNMF_BAD_INPUT, "%s: row %lld, column %lld (counting from 0) is %g: %s",
                s->path, row, column, value, value_fault(value));
}

static bool check_entries(shard *s, fragment *p, parnmf_error *error) {
    const shard given = {.options = s->options, .signed_values = s->signed_values};
    const csr matrix = p->matrix;
    int64_t entries = csr_entries(&matrix);
    int threads = omp_in_parallel() ? 1 : threads_for(entries, s->threads), faults = 0;
    if ((p->clean = entries == 0 || csr_is_clean(&matrix, threads)))
        return true;
#pragma omp parallel for num_threads(threads) reduction(| : faults)
    for (int64_t entry = 0; entry < entries; entry++)
        faults |= !entry_passes(&given, &matrix, entry);
    for (int64_t entry = 0; faults && entry < entries; entry++)
        if (!entry_passes(s, &matrix, entry))
            return refuse_entry(s, p, entry, error);
    return true;
}

/* Whether the fragment holds whole rows, in their final columns, which `info` need not keep. */
static bool can_be_counted_now(const shard *s, const fragment *p) {
    return s->statistics && (p->clean || !p->borrowed) && !p->by_column && !p->indices &&
           p->first != IN_SEQUENCE && !s->keyed_columns && !s->open_columns &&
           p->matrix.cols == s->cols && s->cols <= TRUSTED_DIMENSION &&
           !has_several_types(&s->labels);
}

static bool count_now(const shard *s, fragment *p, parnmf_error *error) {
    pthread_mutex_lock(&s->fragments->lock);
    bool counted = (p->clean || csr_canonicalize(&p->matrix, s->threads, error)) &&
                   statistics_add(s->statistics, &p->matrix, error);
    pthread_mutex_unlock(&s->fragments->lock);
    return counted;
}

bool shard_add(shard *s, fragment *p, parnmf_error *error) {
    SCOPED_BY(fragment_free) fragment taken = *p;
    *p = (fragment){0};
    const input_options *options = s->options;
    if (options->should_stop && omp_get_thread_num() == 0 &&
        options->should_stop(options->stop_context))
        return fail(error, PARNMF_STOPPED, "stopped while reading");
    if (!check_offsets(s, &taken, error) || !check_entries(s, &taken, error))
        return false;
    if (can_be_counted_now(s, &taken))
        return count_now(s, &taken, error);
    if (!name_runs_add(s->name_runs, (fragment){.first = IN_SEQUENCE, .order = taken.order},
                       &taken.names, error))
        return false;
    stored_fragment stored = {.fragment = taken};
    taken = (fragment){0};
    return spill_add(s->fragments, &stored, error);
}

static void place_fragments(const spill_buffer *p, int64_t first, const sequence *starts) {
    for (int64_t i = first; i < p->count; i++)
        if (p->fragments[i].fragment.first == IN_SEQUENCE)
            p->fragments[i].fragment.first = sequence_start(starts, p->fragments[i].fragment.order);
}

/* Collective. Gives the fragments that are IN_SEQUENCE, and their names, their first rows. */
static bool place_sequence(shard *s, parnmf_error *error) {
    int64_t blocks = 0;
    SCOPED block_count *mine =
        allocate(s->fragments->count - s->first_fragment, sizeof *mine, error);
    for (int64_t i = s->first_fragment; mine && i < s->fragments->count; i++) {
        const fragment *p = &s->fragments->fragments[i].fragment;
        if (p->first == IN_SEQUENCE)
            mine[blocks++] = (block_count){p->order, p->matrix.rows};
    }
    SCOPED_BY(sequence_free) sequence starts = {0};
    if (!sequence_create(s->comm, mine, blocks, &starts, error))
        return false;
    if (starts.blocks > 0)
        s->rows = starts.total;
    place_fragments(s->fragments, s->first_fragment, &starts);
    place_fragments(s->name_runs, s->first_run, &starts);
    return true;
}

/* Collective. Replaces each thread's numbers for the keys of an axis by their places in `names`,
 * the sorted list of all keys. */
static bool sort_keys(shard *s, const matrix_format *format, parnmf_factor axis, name_list *names,
                      parnmf_error *error) {
    const name_table *tables = axis == PARNMF_W ? s->row_keys : s->column_keys;
    SCOPED int64_t **maps = allocate_zeroed(s->threads, sizeof *maps, error);
    if (keys_unite(s->comm, tables, s->threads, !format->is_raw_text, names, maps, error))
        spill_renumber(s->fragments, s->first_fragment, axis, maps, NULL, s->threads, error);
    for (int t = 0; maps && t < s->threads; t++)
        free(maps[t]);
    *(axis == PARNMF_W ? &s->rows : &s->cols) = names->count;
    return agree(s->comm, error);
}

/* Names this rank's share of the rows from a list that every rank has. */
static bool name_rows(const shard *s, const name_list *all, parnmf_error *error) {
    range share = even_share(all->count, comm_size(s->comm), comm_rank(s->comm));
    name_runs_copy(s->name_runs, share, all, error);
    return agree(s->comm, error);
}

static bool finish_names(shard *s, const matrix_format *format, parnmf_error *error) {
    SCOPED_BY(names_free) name_list keys = {0};
    if ((s->keyed_columns && !sort_keys(s, format, PARNMF_H, &s->column_names, error)) ||
        (s->keyed_rows &&
         !(sort_keys(s, format, PARNMF_W, &keys, error) && name_rows(s, &keys, error))))
        return false;
    drop_repeating_ids(&s->labels, error);
    name_runs_add(s->name_runs, (fragment){.first = sum_below(s->comm, s->row_names.count)},
                  &s->row_names, error);
    int64_t named = all_reduce_int64(s->comm, name_runs_count(s->name_runs, s->first_run), MPI_SUM);
    s->has_row_names = named > 0;
    if ((named && named != s->rows) || (s->column_names.count && s->column_names.count != s->cols))
        record_failure(error, PARNMF_BAD_INPUT,
                       "%s has %lld rows and %lld columns, but names for %lld and %lld", s->path,
                       (long long)s->rows, (long long)s->cols, (long long)named,
                       (long long)s->column_names.count);
    return agree(s->comm, error);
}

static bool transpose_names(shard *s, parnmf_error *error) {
    SCOPED_BY(names_free) name_list old_columns = s->column_names;
    s->column_names = (name_list){0};
    range share = even_share(s->rows, comm_size(s->comm), comm_rank(s->comm));
    if (s->has_row_names &&
        !(name_runs_collect(s->comm, s->name_runs, s->first_run, share, &s->column_names, error) &&
          names_all_gather(s->comm, &s->column_names, error)))
        return false;
    s->has_row_names = old_columns.count > 0;
    return name_rows(s, &old_columns, error);
}

static bool transpose(shard *s, parnmf_error *error) {
    if (!transpose_names(s, error))
        return false;
    for (int64_t i = s->first_fragment; i < s->fragments->count; i++)
        s->fragments->fragments[i].fragment.by_column ^= true;
    const shard old = *s;
    s->rows = old.cols;
    s->cols = old.rows;
    s->keyed_rows = old.keyed_columns;
    s->keyed_columns = old.keyed_rows;
    s->open_rows = old.open_columns;
    s->open_columns = old.open_rows;
    release(&s->column_weights);
    feature_labels_free(&s->labels);
    s->recipe = recipe_after_transposing(old.recipe);
    s->transposed = true;
    json_decref(old.recipe);
    return true;
}

bool shard_read(shard *s, const matrix_format *format, parnmf_error *error) {
    s->row_keys = allocate_zeroed(s->threads, sizeof(name_table), error);
    s->column_keys = allocate_zeroed(s->threads, sizeof(name_table), error);
    if (!(s->details = json_object()))
        record_failure(error, PARNMF_NO_MEMORY, "out of memory reading %s", s->path);
    if (!agree(s->comm, error))
        return false;
    format->read(s, error);
    return agree(s->comm, error) && place_sequence(s, error) && finish_names(s, format, error) &&
           (!recipe_needs_transposing(s->recipe, s->options) || transpose(s, error));
}

void shard_free(shard *s) {
    for (int t = 0; s->row_keys && s->column_keys && t < s->threads; t++) {
        name_table_free(&s->row_keys[t]);
        name_table_free(&s->column_keys[t]);
    }
    free(s->row_keys);
    free(s->column_keys);
    names_free(&s->column_names);
    names_free(&s->row_names);
    feature_labels_free(&s->labels);
    free(s->column_weights);
    json_decref(s->details);
    json_decref(s->recipe);
    *s = (shard){0};
}
