#include "io/reading/row_names.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/text/numbers.h"

#include <string.h>

bool name_runs_add(spill_buffer *runs, int64_t first_row, name_list *names, parnmf_error *error) {
    stored_piece run = {.piece = {.first = first_row, .names = *names}};
    *names = (name_list){0};
    return run.piece.names.count == 0 || spill_add(runs, &run, error);
}

static bool add_if_full(spill_buffer *runs, int64_t end_row, name_list *run, bool last,
                        parnmf_error *error) {
    return (run->count < NAMES_PER_RUN && !last) ||
           name_runs_add(runs, end_row - run->count, run, error);
}

bool name_runs_copy(spill_buffer *runs, int64_t first_row, const name_list *names, range which,
                    parnmf_error *error) {
    SCOPED_BY(names_free) name_list run = {0};
    for (int64_t i = which.first; i < range_end(which); i++)
        if (!names_append(&run, names_get(names, i), names_length(names, i), error) ||
            !add_if_full(runs, ++first_row, &run, i + 1 == range_end(which), error))
            return false;
    return true;
}

bool name_runs_number(spill_buffer *runs, range rows, parnmf_error *error) {
    SCOPED_BY(names_free) name_list run = {0};
    for (int64_t row = rows.first; row < range_end(rows); row++) {
        char number[MOST_DIGITS];
        if (!names_append(&run, number, (size_t)(write_digits(number, row) - number), error) ||
            !add_if_full(runs, row + 1, &run, row + 1 == range_end(rows), error))
            return false;
    }
    return true;
}

int64_t name_runs_count(const spill_buffer *runs, int64_t first_run) {
    int64_t count = 0;
    for (int64_t i = first_run; i < runs->count; i++)
        count += runs->pieces[i].piece.names.count;
    return count;
}

static int compare_runs(const void *left, const void *right) {
    const stored_piece *a = left, *b = right;
    return (a->piece.first > b->piece.first) - (a->piece.first < b->piece.first);
}

/* Into one list, with each name's row in `rows`, which then ascend. */
static bool drain(spill_buffer *runs, int64_t first_run, name_list *names, int64_t *rows,
                  parnmf_error *error) {
    if (runs->count > first_run)
        qsort(runs->pieces + first_run, (size_t)(runs->count - first_run), sizeof(stored_piece),
              compare_runs);
    for (int64_t i = first_run; i < runs->count; i++) {
        stored_piece *run = &runs->pieces[i];
        const name_list *list = &run->piece.names;
        if (!spill_fetch(runs, run, error) ||
            !names_append_all(names, list->text, list->bytes, error))
            return false;
        for (int64_t n = 0; n < list->count; n++)
            *rows++ = run->piece.first + n;
        spill_discard(runs, run);
    }
    runs->count = first_run;
    return true;
}

static bool list_in_order(const int64_t *rows, const char *text, range mine, name_list *names,
                          parnmf_error *error) {
    SCOPED const char **by_row = allocate(mine.count, sizeof *by_row, error);
    if (!by_row)
        return false;
    for (int64_t i = 0; i < mine.count; i++, text += strlen(text) + 1)
        by_row[rows[i] - mine.first] = text;
    for (int64_t row = 0; row < mine.count; row++)
        if (!names_append(names, by_row[row], strlen(by_row[row]), error))
            return false;
    return true;
}

bool name_runs_collect(MPI_Comm comm, spill_buffer *runs, int64_t first_run, range mine,
                       name_list *names, parnmf_error *error) {
    int ranks = comm_size(comm);
    SCOPED_BY(names_free) name_list held = {0};
    SCOPED int64_t *held_rows = allocate(name_runs_count(runs, first_run), sizeof(int64_t), error);
    SCOPED int64_t *sent = allocate(ranks + 1, sizeof *sent, error);
    SCOPED int64_t *received = allocate(ranks + 1, sizeof *received, error);
    if (!failed(error))
        drain(runs, first_run, &held, held_rows, error);
    if (!agree(comm, error))
        return false;
    MPI_Allgather(&mine.first, 1, MPI_INT64_T, sent, 1, MPI_INT64_T, comm);
    for (int r = 0; r <= ranks; r++)
        sent[r] = r < ranks ? lower_bound(held_rows, held.count, sent[r]) : held.count;
    SCOPED int64_t *rows = all_to_allv(comm, held_rows, sent, received, sizeof *rows, error);
    for (int r = 0; r <= ranks; r++)
        sent[r] = held.starts && sent[r] < held.count ? held.starts[sent[r]] : held.bytes;
    SCOPED char *text = all_to_allv(comm, held.text, sent, received, 1, error);
    names_free(&held);
    if (text)
        list_in_order(rows, text, mine, names, error);
    return agree(comm, error);
}
