#include "io/reading/compressed_arrays.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/text/c_locale.h"

#include <string.h>

enum { ENTRIES_WORTH_A_THREAD = 1 << 16 };

/* Some consecutive rows (or columns) and their part of `indptr`, one more than their count. */
typedef struct {
    range majors;
    int64_t *offsets;
} offset_window;

static bool check_window(const shard *s, const compressed_arrays *arrays, const offset_window *w,
                         parnmf_error *error) {
    for (int64_t i = 0, at = w->majors.first; i <= w->majors.count; i++, at++) {
        int64_t offset = w->offsets[i], entries = arrays->data.length;
        const char *fault = at == 0 && offset != 0                     ? "not 0"
                            : offset < (i > 0 ? w->offsets[i - 1] : 0) ? "less than the one before"
                            : offset > entries                         ? "past the last entry"
                            : at == arrays->indptr.length - 1 && offset != entries
                                ? "short of the last entry"
                                : NULL;
        if (fault)
            return fail(error, PARNMF_BAD_INPUT, "%s: %s[%lld] is %lld, %s%s", s->path,
                        arrays->indptr.name, (long long)at, (long long)offset, fault,
                        offset < 0 ? "; it may have overflowed 32 bits when the file was written"
                                   : "");
    }
    return true;
}

/* Moves a window, which starts as {0}, along `majors`. False at the end and on failure. A window
 * keeps the last offset of the one before, so that the file is read forwards only. */
static bool next_window(const shard *s, const compressed_arrays *arrays, range majors,
                        offset_window *w, parnmf_error *error) {
    int64_t kept = w->offsets != NULL, first = kept ? range_end(w->majors) : majors.first;
    int64_t count = min64(s->fragment_entries, range_end(majors) - first);
    if (count == 0 || failed(error))
        return false;
    if (kept)
        w->offsets[0] = w->offsets[w->majors.count];
    else if (!(w->offsets = allocate(count + 1, sizeof(int64_t), error)))
        return false;
    w->majors = (range){first, count};
    return numbers_read_indices(&arrays->indptr, (range){first + kept, count + 1 - kept}, NULL,
                                w->offsets + kept, error) &&
           check_window(s, arrays, w, error);
}

/* Collective. Cuts the major axis into runs of equal cost, where a row costs its entries and one
 * more. No rank reads more than an even share of `indptr` to find its run. */
static bool choose_majors(const shard *s, const compressed_arrays *arrays, range *mine,
                          parnmf_error *error) {
    int rank = comm_rank(s->comm), ranks = comm_size(s->comm);
    SCOPED int64_t *counts = allocate_zeroed(ranks + 1, sizeof *counts, error);
    int64_t share = divide_up(arrays->data.length + arrays->indptr.length, ranks);
    *mine = even_share(arrays->indptr.length - 1, ranks, rank);
    offset_window w = {0};
    while (ranks > 1 && next_window(s, arrays, *mine, &w, error))
        for (int64_t i = 0; i < w.majors.count; i++)
            counts[(w.offsets[i] + w.majors.first + i) / share]++;
    free(w.offsets);
    if (!agree(s->comm, error) || ranks == 1)
        return !failed(error);
    all_reduce(s->comm, counts, ranks, MPI_INT64_T, MPI_SUM);
    sizes_to_offsets(counts, ranks);
    *mine = (range){counts[rank], counts[rank + 1] - counts[rank]};
    return true;
}

bool read_entries(const compressed_arrays *arrays, range part, int threads, csr *matrix,
                  int64_t *rows, parnmf_error *error) {
    parnmf_error data_error = {0};
    bool both = arrays->concurrent && threads > 1 && part.count >= ENTRIES_WORTH_A_THREAD;
#pragma omp parallel num_threads(2) if (both)
    {
        SCOPED_BY(restore_locale) locale_t before = use_c_locale();
#pragma omp sections
        {
#pragma omp section
            if (numbers_read_indices(&arrays->indices, part, matrix->columns32, matrix->columns64,
                                     error) &&
                rows)
                numbers_read_indices(&arrays->indptr, part, NULL, rows, error);
#pragma omp section
            numbers_read_values(&arrays->data, part, &matrix->values32, &matrix->values64,
                                &data_error);
        }
    }
    if (failed(&data_error) && !failed(error))
        *error = data_error;
    return !failed(error);
}

/* Adds as many of the window's rows as fit a fragment, from its `from`-th on, and returns how many.
 */
static int64_t add_fragment(shard *s, const compressed_arrays *arrays, const offset_window *w,
                            int64_t from, parnmf_error *error) {
    const int64_t *offsets = w->offsets + from;
    int64_t count = 1;
    while (from + count < w->majors.count && offsets[count + 1] - offsets[0] <= s->fragment_entries)
        count++;
    range entries = {offsets[0], offsets[count] - offsets[0]};
    SCOPED_BY(fragment_free)
    fragment p = {.by_column = arrays->by_column, .first = w->majors.first + from};
    if (!csr_allocate(&p.matrix, count, arrays->by_column ? s->rows : s->cols, entries.count,
                      PARNMF_SINGLE, error))
        return count;
    for (int64_t i = 1; i <= count; i++)
        p.matrix.offsets[i] = offsets[i] - entries.first;
    if (arrays->indices.place && arrays->data.place)
        p.origin = (entry_origin){format_text(error, "%s", s->path), arrays->indices, arrays->data,
                                  entries.first, s->threads};
    if (read_entries(arrays, entries, s->threads, &p.matrix, NULL, error))
        shard_add(s, &p, error);
    return count;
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
    int64_t majors = arrays->by_column ? s->cols : s->rows;
    return check_index_array(s, &arrays->indices, &arrays->data, error) &&
           check_index_array(s, &arrays->indptr, NULL, error) &&
           (arrays->indptr.length - 1 == majors ||
            fail(error, PARNMF_BAD_INPUT,
                 "%s: the shape is %lld x %lld, but %s has %lld elements, not one more than %lld",
                 s->path, (long long)s->rows, (long long)s->cols, arrays->indptr.name,
                 (long long)arrays->indptr.length, (long long)majors));
}

bool read_compressed_arrays(shard *s, const compressed_arrays *arrays, parnmf_error *error) {
    range mine = {0, 0};
    if (!failed(error))
        check_lengths(s, arrays, error);
    if (!choose_majors(s, arrays, &mine, error))
        return false;
    offset_window w = {0};
    while (next_window(s, arrays, mine, &w, error))
        for (int64_t i = 0; i < w.majors.count && !failed(error);)
            i += add_fragment(s, arrays, &w, i, error);
    free(w.offsets);
    return !failed(error);
}
