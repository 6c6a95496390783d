#include "io/reading/shard.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/keys.h"
#include "io/reading/piece_builder.h"
#include "io/reading/recipe.h"
#include "io/text/sequence.h"

#include <omp.h>

static bool check_offsets(const shard *s, const piece *p, parnmf_error *error) {
    const csr lines = p->lines;
    for (int64_t line = 0; line < lines.rows; line++)
        if (lines.offsets[line + 1] < lines.offsets[line])
            return fail(error, PARNMF_BAD_INPUT,
                        "%s: the offsets fall at %s %lld (counting from 0)", s->path,
                        p->by_column ? "column" : "row", (long long)line_index(p, line));
    return true;
}

static bool entry_passes(const shard *s, const csr *lines, int64_t entry) {
    return (uint64_t)csr_column(lines, entry) < (uint64_t)lines->cols &&
           value_passes(s, csr_value(lines, entry));
}

static bool refuse_entry(shard *s, const piece *p, int64_t entry, parnmf_error *error) {
    int64_t line = lower_bound(p->lines.offsets, p->lines.rows, entry + 1) - 1;
    long long along = p->first == IN_SEQUENCE ? line : line_index(p, line);
    long long index = csr_column(&p->lines, entry);
    bool outside = index < 0 || index >= p->lines.cols;
    long long across = outside ? index : index + p->shift;
    long long row = p->by_column ? across : along, column = p->by_column ? along : across;
    double value = csr_value(&p->lines, entry);
    if (s->input && outside)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s %lld has the %s %lld, but there are %lld (counting from 0)",
                    p->by_column ? "column" : "row", along, p->by_column ? "row" : "column", across,
                    (long long)p->lines.cols);
    if (s->input)
        return fail(error, PARNMF_BAD_INPUT,
                    "row %lld, column %lld (counting from 0) is %g: values must be finite and not "
                    "negative",
                    row, column, value);
    if (outside)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s: row %lld, column %lld (counting from 0) is outside the matrix, which has "
                    "%lld %s",
                    s->path, row, column, (long long)p->lines.cols,
                    p->by_column ? "rows" : "columns");
    __atomic_store_n(&s->refused_negative, value < 0 && value >= -DBL_MAX, __ATOMIC_RELAXED);
    return fail(error, PARNMF_BAD_INPUT, "%s: row %lld, column %lld (counting from 0) is %g: %s",
                s->path, row, column, value, value_fault(value));
}

static bool check_entries(shard *s, piece *p, parnmf_error *error) {
    const shard given = {.signed_values = s->signed_values};
    const csr lines = p->lines;
    int64_t entries = csr_entries(&lines);
    int threads = omp_in_parallel() ? 1 : threads_for(entries, s->threads), faults = 0;
    if ((p->clean = entries == 0 || csr_is_clean(&lines, threads)))
        return true;
#pragma omp parallel for num_threads(threads) reduction(| : faults)
    for (int64_t entry = 0; entry < entries; entry++)
        faults |= !entry_passes(&given, &lines, entry);
    for (int64_t entry = 0; faults && entry < entries; entry++)
        if (!entry_passes(s, &lines, entry))
            return refuse_entry(s, p, entry, error);
    return true;
}

static bool can_be_counted_now(const shard *s, const piece *p) {
    return s->sink->statistics && (p->clean || !p->borrowed) && !p->by_column && !p->indices &&
           p->first != IN_SEQUENCE && !s->keyed_columns && !s->open_columns &&
           p->lines.cols == s->cols && s->cols <= TRUSTED_DIMENSION;
}

static bool count_now(const shard *s, piece *p, parnmf_error *error) {
    pthread_mutex_lock(&s->sink->spill->lock);
    bool counted = csr_canonicalize(&p->lines, s->threads, error) &&
                   statistics_add(s->sink->statistics, &p->lines, s->threads, error);
    pthread_mutex_unlock(&s->sink->spill->lock);
    return counted;
}

bool shard_add(shard *s, piece *p, parnmf_error *error) {
    SCOPED_BY(piece_free) piece taken = *p;
    *p = (piece){0};
    if (!check_offsets(s, &taken, error) || !check_entries(s, &taken, error))
        return false;
    if (can_be_counted_now(s, &taken))
        return count_now(s, &taken, error);
    stored_piece run = {
        .piece = {.first = IN_SEQUENCE, .order = taken.order, .names = taken.names}};
    taken.names = (name_list){0};
    if (run.piece.names.count == 0)
        piece_free(&run.piece);
    else if (!spill_add(s->sink->row_names, &run, error))
        return false;
    stored_piece stored = {.piece = taken};
    taken = (piece){0};
    return spill_add(s->sink->spill, &stored, error);
}

static void place_pieces(const spill_buffer *p, int64_t first, const sequence *starts) {
    for (int64_t i = first; i < p->count; i++)
        if (p->pieces[i].piece.first == IN_SEQUENCE)
            p->pieces[i].piece.first = sequence_start(starts, p->pieces[i].piece.order);
}

static bool place_sequence(shard *s, parnmf_error *error) {
    const piece_sink *sink = s->sink;
    int64_t blocks = 0;
    SCOPED block_count *mine =
        allocate(sink->spill->count - sink->first_piece, sizeof *mine, error);
    for (int64_t i = sink->first_piece; mine && i < sink->spill->count; i++) {
        const piece *p = &sink->spill->pieces[i].piece;
        if (p->first == IN_SEQUENCE)
            mine[blocks++] = (block_count){p->order, p->lines.rows};
    }
    SCOPED_BY(sequence_free) sequence starts = {0};
    if (!sequence_create(s->comm, mine, blocks, &starts, error))
        return false;
    if (starts.blocks > 0)
        s->rows = starts.total;
    place_pieces(sink->spill, sink->first_piece, &starts);
    place_pieces(sink->row_names, sink->first_run, &starts);
    return true;
}

static bool settle_keys(shard *s, const matrix_format *format, parnmf_factor axis, name_list *names,
                        parnmf_error *error) {
    const name_table *tables = axis == PARNMF_W ? s->row_keys : s->column_keys;
    SCOPED int64_t **maps = allocate_zeroed(s->threads, sizeof *maps, error);
    if (keys_unite(s->comm, tables, s->threads, !format->is_raw_text, names, maps, error))
        spill_renumber(s->sink->spill, s->sink->first_piece, axis, maps, NULL, s->threads, error);
    for (int t = 0; maps && t < s->threads; t++)
        free(maps[t]);
    *(axis == PARNMF_W ? &s->rows : &s->cols) = names->count;
    return agree(s->comm, error);
}

/* From a list that every rank has. */
static bool name_rows(const shard *s, const name_list *all, parnmf_error *error) {
    range share = even_share(all->count, comm_size(s->comm), comm_rank(s->comm));
    name_runs_copy(s->sink->row_names, share.first, all, share, error);
    return agree(s->comm, error);
}

static bool settle_names(shard *s, const matrix_format *format, parnmf_error *error) {
    piece_sink *sink = s->sink;
    SCOPED_BY(names_free) name_list keys = {0};
    if ((s->keyed_columns && !settle_keys(s, format, PARNMF_H, &s->column_names, error)) ||
        (s->keyed_rows &&
         !(settle_keys(s, format, PARNMF_W, &keys, error) && name_rows(s, &keys, error))))
        return false;
    name_runs_add(sink->row_names, sum_below(s->comm, s->row_names.count), &s->row_names, error);
    int64_t named =
        all_reduce_int64(s->comm, name_runs_count(sink->row_names, sink->first_run), MPI_SUM);
    sink->has_row_names = named > 0;
    if ((named && named != s->rows) || (s->column_names.count && s->column_names.count != s->cols))
        record_failure(error, PARNMF_BAD_INPUT,
                       "%s has %lld rows and %lld columns, but names for %lld and %lld", s->path,
                       (long long)s->rows, (long long)s->cols, (long long)named,
                       (long long)s->column_names.count);
    return agree(s->comm, error);
}

static bool transpose_names(shard *s, parnmf_error *error) {
    piece_sink *sink = s->sink;
    SCOPED_BY(names_free) name_list old_columns = s->column_names;
    s->column_names = (name_list){0};
    range share = even_share(s->rows, comm_size(s->comm), comm_rank(s->comm));
    if (sink->has_row_names && !(name_runs_collect(s->comm, sink->row_names, sink->first_run, share,
                                                   &s->column_names, error) &&
                                 names_all_gather(s->comm, &s->column_names, error)))
        return false;
    sink->has_row_names = old_columns.count > 0;
    return name_rows(s, &old_columns, error);
}

static bool transpose(shard *s, parnmf_error *error) {
    if (!transpose_names(s, error))
        return false;
    for (int64_t i = s->sink->first_piece; i < s->sink->spill->count; i++)
        s->sink->spill->pieces[i].piece.by_column ^= true;
    const shard old = *s;
    s->rows = old.cols;
    s->cols = old.rows;
    s->keyed_rows = old.keyed_columns;
    s->keyed_columns = old.keyed_rows;
    s->open_rows = old.open_columns;
    s->open_columns = old.open_rows;
    release(&s->column_weights);
    s->recipe = recipe_after_turning(old.recipe);
    s->sink->turned = true;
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
    return agree(s->comm, error) && place_sequence(s, error) && settle_names(s, format, error) &&
           (!recipe_needs_turning(s->recipe, s->options) || transpose(s, error));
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
    free(s->column_weights);
    json_decref(s->details);
    json_decref(s->recipe);
    *s = (shard){0};
}
