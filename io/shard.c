#include "io/shard.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/keys.h"
#include "io/piece_builder.h"
#include "io/sequence.h"

enum { ENTRIES_FOR_THREADS = 1 << 20 };

static bool check_offsets(const shard *s, const piece *p, parnmf_error *error) {
    bool ascend = p->lines.offsets[0] == 0;
    for (int64_t line = 0; line < p->lines.rows; line++)
        ascend &= p->lines.offsets[line] <= p->lines.offsets[line + 1];
    return ascend || fail(error, PARNMF_BAD_INPUT, "%s: the offsets of its %s do not ascend",
                          s->path, p->by_column ? "columns" : "rows");
}

static bool entry_passes(const shard *s, const csr *lines, int64_t entry) {
    return ((uint64_t)csr_column(lines, entry) < (uint64_t)lines->cols) &
           value_passes(s, csr_value(lines, entry));
}

static bool refuse_entry(shard *s, const piece *p, int64_t entry, parnmf_error *error) {
    int64_t line = lower_bound(p->lines.offsets, p->lines.rows, entry + 1) - 1;
    long long along = p->first == IN_SEQUENCE ? line : line_index(p, line);
    long long across = csr_column(&p->lines, entry);
    long long row = p->by_column ? across : along, column = p->by_column ? along : across;
    double value = csr_value(&p->lines, entry);
    if (across < 0 || across >= p->lines.cols)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s: row %lld, column %lld (counting from 0) is outside the matrix, which has "
                    "%lld %s",
                    s->path, row, column, (long long)p->lines.cols,
                    p->by_column ? "rows" : "columns");
    __atomic_store_n(&s->refused_negative, value < 0 && value >= -DBL_MAX, __ATOMIC_RELAXED);
    return fail(error, PARNMF_BAD_INPUT, "%s: row %lld, column %lld (counting from 0) is %g: %s",
                s->path, row, column, value, value_fault(value));
}

static bool check_entries(shard *s, const piece *p, parnmf_error *error) {
    const shard given = {.signed_values = s->signed_values};
    const csr lines = p->lines;
    int64_t entries = csr_entries(&lines);
    int faults = 0;
#pragma omp parallel for num_threads(s->threads)                                                   \
    reduction(|                                                                                    \
              : faults) if (entries > ENTRIES_FOR_THREADS)
    for (int64_t entry = 0; entry < entries; entry++)
        faults |= !entry_passes(&given, &lines, entry);
    for (int64_t entry = 0; faults && entry < entries; entry++)
        if (!entry_passes(s, &lines, entry))
            return refuse_entry(s, p, entry, error);
    return true;
}

static bool can_be_counted_now(const shard *s, const piece *p) {
    return s->sink->census && !p->by_column && !p->indices && p->first != IN_SEQUENCE &&
           !s->keyed_columns && !s->open_columns && p->lines.cols == s->cols &&
           s->cols <= TRUSTED_DIMENSION;
}

static bool count_now(const shard *s, piece *p, parnmf_error *error) {
    pthread_mutex_lock(&s->sink->pile->lock);
    bool counted = csr_canonicalize(&p->lines, s->threads, error) &&
                   census_count(s->sink->census, &p->lines, s->threads, error);
    pthread_mutex_unlock(&s->sink->pile->lock);
    return counted;
}

bool shard_add(shard *s, piece *p, parnmf_error *error) {
    SCOPED_BY(piece_free) piece taken = *p;
    *p = (piece){0};
    if (!check_offsets(s, &taken, error) || !check_entries(s, &taken, error))
        return false;
    if (can_be_counted_now(s, &taken))
        return count_now(s, &taken, error);
    stored_piece stored = {.piece = taken};
    taken = (piece){0};
    return pile_add(s->sink->pile, &stored, error);
}

static int compare_orders(const void *left, const void *right) {
    const stored_piece *a = left, *b = right;
    return (a->piece.order > b->piece.order) - (a->piece.order < b->piece.order);
}

static bool place_sequence(shard *s, int64_t first_piece, scattered_names *row_names,
                           parnmf_error *error) {
    int64_t count = s->sink->pile->count - first_piece, blocks = 0;
    stored_piece *pieces = count ? s->sink->pile->pieces + first_piece : NULL;
    SCOPED block_count *mine = allocate(count, sizeof *mine, error);
    for (int64_t i = 0; mine && i < count; i++)
        if (pieces[i].piece.first == IN_SEQUENCE)
            mine[blocks++] = (block_count){pieces[i].piece.order, pieces[i].piece.lines.rows};
    SCOPED_BY(sequence_free) sequence starts = {0};
    if (!sequence_create(s->comm, mine, blocks, &starts, error))
        return false;
    if (starts.blocks > 0)
        s->rows = starts.total;
    if (blocks > 0)
        qsort(pieces, (size_t)count, sizeof *pieces, compare_orders);
    for (int64_t i = 0; i < count; i++) {
        piece *p = &pieces[i].piece;
        if (p->first != IN_SEQUENCE)
            continue;
        p->first = sequence_start(&starts, p->order);
        scattered_add_run(row_names, p->first, &p->names, (range){0, p->names.count}, error);
        names_free(&p->names);
    }
    return agree(s->comm, error);
}

static bool settle_keys(shard *s, const matrix_format *format, int64_t first_piece,
                        parnmf_factor axis, name_list *names, parnmf_error *error) {
    const name_table *tables = axis == PARNMF_W ? s->row_keys : s->column_keys;
    SCOPED int64_t **maps = allocate_zeroed(s->threads, sizeof *maps, error);
    if (keys_unite(s->comm, tables, s->threads, !format->is_raw_text, names, maps, error))
        pile_renumber(s->sink->pile, first_piece, axis, maps, NULL, s->threads, error);
    for (int t = 0; maps && t < s->threads; t++)
        free(maps[t]);
    *(axis == PARNMF_W ? &s->rows : &s->cols) = names->count;
    return agree(s->comm, error);
}

/* Keeps this rank's share of a list that every rank has. */
static bool scatter_list(MPI_Comm comm, const name_list *all, scattered_names *names,
                         parnmf_error *error) {
    range share = even_share(all->count, comm_size(comm), comm_rank(comm));
    scattered_add_run(names, share.first, all, share, error);
    return agree(comm, error);
}

static bool settle_names(shard *s, const matrix_format *format, int64_t first_piece,
                         scattered_names *row_names, parnmf_error *error) {
    SCOPED_BY(names_free) name_list keys = {0};
    if ((s->keyed_columns &&
         !settle_keys(s, format, first_piece, PARNMF_H, &s->column_names, error)) ||
        (s->keyed_rows && !(settle_keys(s, format, first_piece, PARNMF_W, &keys, error) &&
                            scatter_list(s->comm, &keys, row_names, error))))
        return false;
    range run = {0, s->row_names.count};
    scattered_add_run(row_names, sum_below(s->comm, run.count), &s->row_names, run, error);
    names_free(&s->row_names);
    int64_t named = all_reduce_int64(s->comm, row_names->names.count, MPI_SUM);
    if ((named && named != s->rows) || (s->column_names.count && s->column_names.count != s->cols))
        record_failure(error, PARNMF_BAD_INPUT,
                       "%s has %lld rows and %lld columns, but names for %lld and %lld", s->path,
                       (long long)s->rows, (long long)s->cols, (long long)named,
                       (long long)s->column_names.count);
    return agree(s->comm, error);
}

static bool transpose_names(shard *s, scattered_names *row_names, parnmf_error *error) {
    SCOPED_BY(names_free) name_list old_columns = s->column_names;
    s->column_names = (name_list){0};
    range share = even_share(s->rows, comm_size(s->comm), comm_rank(s->comm));
    if (all_reduce_int64(s->comm, row_names->names.count, MPI_SUM) > 0 &&
        !(scattered_collect(s->comm, row_names, share, &s->column_names, error) &&
          names_all_gather(s->comm, &s->column_names, error)))
        return false;
    scattered_free(row_names);
    return scatter_list(s->comm, &old_columns, row_names, error);
}

static bool transpose(shard *s, int64_t first_piece, scattered_names *row_names,
                      parnmf_error *error) {
    if (!transpose_names(s, row_names, error))
        return false;
    for (int64_t i = first_piece; i < s->sink->pile->count; i++)
        s->sink->pile->pieces[i].piece.by_column ^= true;
    const shard old = *s;
    s->rows = old.cols;
    s->cols = old.rows;
    s->keyed_rows = old.keyed_columns;
    s->keyed_columns = old.keyed_rows;
    s->open_rows = old.open_columns;
    s->open_columns = old.open_rows;
    release(&s->column_weights);
    json_decref(s->recipe);
    s->recipe = NULL;
    return true;
}

bool shard_read(shard *s, const matrix_format *format, scattered_names *row_names,
                parnmf_error *error) {
    int64_t first_piece = s->sink->pile->count;
    s->row_keys = allocate_zeroed(s->threads, sizeof(name_table), error);
    s->column_keys = allocate_zeroed(s->threads, sizeof(name_table), error);
    if (!(s->details = json_object()))
        record_failure(error, PARNMF_NO_MEMORY, "out of memory reading %s", s->path);
    if (!agree(s->comm, error))
        return false;
    format->read(s, error);
    return agree(s->comm, error) && place_sequence(s, first_piece, row_names, error) &&
           settle_names(s, format, first_piece, row_names, error) &&
           (!s->options->transpose || transpose(s, first_piece, row_names, error));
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
