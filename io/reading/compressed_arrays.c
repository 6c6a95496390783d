#include "io/reading/compressed_arrays.h"

#include "base/memory.h"
#include "base/transfer.h"
#include "comm/collective.h"
#include "io/text/c_locale.h"

#include <string.h>

enum { WINDOW = 1 << 16, ENTRIES_WORTH_A_THREAD = 1 << 16 };

/* Walks along `indptr` with a window of it in memory, and checks it. */
typedef struct {
    const shard *s;
    const compressed_arrays *arrays;
    range held;
    int64_t *offsets;
} offset_walk;

static bool refuse_offset(const offset_walk *walk, int64_t at, int64_t offset, const char *fault,
                          parnmf_error *error) {
    return fail(error, PARNMF_BAD_INPUT, "%s: %s[%lld] is %lld, %s%s", walk->s->path,
                walk->arrays->indptr.name, (long long)at, (long long)offset, fault,
                offset < 0 ? "; it may have overflowed 32 bits when the file was written" : "");
}

static bool check_window(const offset_walk *walk, parnmf_error *error) {
    const compressed_arrays *arrays = walk->arrays;
    for (int64_t i = 0, at = walk->held.first; i < walk->held.count; i++, at++) {
        int64_t offset = walk->offsets[i];
        if (at == 0 && offset != 0)
            return refuse_offset(walk, at, offset, "not 0", error);
        if (offset < (i > 0 ? walk->offsets[i - 1] : 0))
            return refuse_offset(walk, at, offset, "less than the one before", error);
        if (offset > arrays->data.length)
            return refuse_offset(walk, at, offset, "past the last entry", error);
        if (at == arrays->indptr.length - 1 && offset != arrays->data.length)
            return refuse_offset(walk, at, offset, "short of the last entry", error);
    }
    return true;
}

/* Holds the offsets from `at` on, up to `last`. A window begins with the end of the one before, so
 * that every neighbouring pair is checked and the file is read forwards only. */
static bool load_window(offset_walk *walk, int64_t at, int64_t last, parnmf_error *error) {
    int64_t kept = walk->held.count > 0 && at == range_end(walk->held) - 1;
    if (kept)
        walk->offsets[0] = walk->offsets[walk->held.count - 1];
    walk->held = (range){at, min64(min64(WINDOW, transfer_limit(1)), last - at) + 1};
    return numbers_read_indices(&walk->arrays->indptr, (range){at + kept, walk->held.count - kept},
                                NULL, walk->offsets + kept, error) &&
           check_window(walk, error);
}

/* Adds each of some lines to the count of the rank that it falls to. A line costs its entries and
 * one more, so that empty ones are shared out too. */
static bool count_lines(offset_walk *walk, range lines, int ranks, int64_t *counts,
                        parnmf_error *error) {
    int64_t cost = walk->arrays->data.length + walk->arrays->indptr.length;
    int64_t share = divide_up(cost, ranks);
    for (int64_t line = lines.first; line < range_end(lines); line++) {
        if (line + 1 >= range_end(walk->held) && !load_window(walk, line, range_end(lines), error))
            return false;
        counts[(walk->offsets[line - walk->held.first] + line) / share]++;
    }
    return true;
}

/* Collective. No rank reads more than its even share of `indptr` to find its run of lines. */
static bool choose_lines(offset_walk *walk, range *mine, parnmf_error *error) {
    MPI_Comm comm = walk->s->comm;
    int rank = comm_rank(comm), ranks = comm_size(comm);
    SCOPED int64_t *counts = allocate_zeroed(ranks + 1, sizeof *counts, error);
    *mine = even_share(walk->arrays->indptr.length - 1, ranks, rank);
    if (ranks > 1 && !failed(error))
        count_lines(walk, *mine, ranks, counts, error);
    if (!agree(comm, error) || ranks == 1)
        return !failed(error);
    all_reduce(comm, counts, ranks, MPI_INT64_T, MPI_SUM);
    sizes_to_offsets(counts, ranks);
    *mine = (range){counts[rank], counts[rank + 1] - counts[rank]};
    walk->held = (range){0, 0};
    return true;
}

bool read_entries(const compressed_arrays *arrays, range part, int threads, csr *lines,
                  int64_t *rows, parnmf_error *error) {
    parnmf_error data_error = {0};
    bool both = arrays->concurrent && threads > 1 && part.count >= ENTRIES_WORTH_A_THREAD;
#pragma omp parallel num_threads(2) if (both)
    {
        SCOPED_BY(restore_locale) locale_t before = use_c_locale();
#pragma omp sections
        {
#pragma omp section
            if (numbers_read_indices(&arrays->indices, part, lines->columns32, lines->columns64,
                                     error) &&
                rows)
                numbers_read_indices(&arrays->indptr, part, NULL, rows, error);
#pragma omp section
            numbers_read_values(&arrays->data, part, &lines->values32, &lines->values64,
                                &data_error);
        }
    }
    if (failed(&data_error) && !failed(error))
        *error = data_error;
    return !failed(error);
}

/* The offsets, as in the file, of the lines from `first` that fit a piece. */
typedef struct {
    int64_t *offsets;
    int64_t lines, capacity;
} offset_run;

static bool take_offsets(offset_walk *walk, int64_t first, int64_t end, offset_run *run,
                         parnmf_error *error) {
    run->lines = 0;
    for (int64_t line = first; line < end; line++, run->lines++) {
        if (line + 1 >= range_end(walk->held) && !load_window(walk, line, end, error))
            return false;
        if (!reserve(&run->offsets, &run->capacity, run->lines + 2, sizeof(int64_t), error))
            return false;
        memcpy(run->offsets + run->lines, walk->offsets + (line - walk->held.first),
               2 * sizeof(int64_t));
        int64_t entries = run->offsets[run->lines + 1] - run->offsets[0];
        if (run->lines > 0 && max64(entries, run->lines) > walk->s->piece_entries)
            break;
    }
    return true;
}

static bool add_piece(shard *s, const compressed_arrays *arrays, int64_t first,
                      const offset_run *run, parnmf_error *error) {
    range entries = {run->offsets[0], run->offsets[run->lines] - run->offsets[0]};
    SCOPED_BY(piece_free) piece p = {.by_column = arrays->by_column, .first = first};
    if (!csr_allocate(&p.matrix, run->lines, arrays->by_column ? s->rows : s->cols, entries.count,
                      PARNMF_SINGLE, error))
        return false;
    for (int64_t line = 1; line <= run->lines; line++)
        p.matrix.offsets[line] = run->offsets[line] - entries.first;
    return read_entries(arrays, entries, s->threads, &p.matrix, NULL, error) &&
           shard_add(s, &p, error);
}

bool check_index_array(const shard *s, const number_array *indices, const number_array *data,
                       parnmf_error *error) {
    if (!holds_integers(indices))
        return fail(error, PARNMF_BAD_INPUT, "%s: %s does not hold integers", s->path,
                    indices->name);
    return !data || indices->length == data->length ||
           fail(error, PARNMF_BAD_INPUT, "%s: %s has %lld elements, but %s has %lld", s->path,
                indices->name, (long long)indices->length, data->name, (long long)data->length);
}

static bool check_lengths(const shard *s, const compressed_arrays *arrays, parnmf_error *error) {
    int64_t lines = arrays->by_column ? s->cols : s->rows;
    return check_index_array(s, &arrays->indices, &arrays->data, error) &&
           check_index_array(s, &arrays->indptr, NULL, error) &&
           (arrays->indptr.length - 1 == lines ||
            fail(error, PARNMF_BAD_INPUT,
                 "%s: the shape is %lld x %lld, but %s has %lld elements, not one more than %lld",
                 s->path, (long long)s->rows, (long long)s->cols, arrays->indptr.name,
                 (long long)arrays->indptr.length, (long long)lines));
}

bool read_compressed_arrays(shard *s, const compressed_arrays *arrays, parnmf_error *error) {
    SCOPED int64_t *window = allocate(WINDOW + 1, sizeof *window, error);
    offset_walk walk = {s, arrays, .offsets = window};
    range mine = {0, 0};
    if (!failed(error))
        check_lengths(s, arrays, error);
    if (!choose_lines(&walk, &mine, error))
        return false;
    offset_run run = {0};
    for (int64_t line = mine.first; line < range_end(mine) && !failed(error); line += run.lines)
        if (take_offsets(&walk, line, range_end(mine), &run, error))
            add_piece(s, arrays, line, &run, error);
    free(run.offsets);
    return !failed(error);
}
