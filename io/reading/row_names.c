#include "io/reading/row_names.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/keys.h"

#include <string.h>

bool name_runs_add(spill_buffer *runs, fragment place, name_list *names, parnmf_error *error) {
    if (names->count == 0)
        return true;
    place.names = *names;
    *names = (name_list){0};
    return spill_add(runs, &(stored_fragment){.fragment = place}, error);
}

bool name_runs_copy(spill_buffer *runs, range rows, const name_list *all, parnmf_error *error) {
    SCOPED_BY(names_free) name_list run = {0};
    for (int64_t row = rows.first; row < range_end(rows) && !failed(error); row++)
        if (append_name_or_number(&run, all, row, error) &&
            (run.count == NAMES_PER_RUN || row + 1 == range_end(rows)))
            name_runs_add(runs, (fragment){.first = row + 1 - run.count}, &run, error);
    return !failed(error);
}

int64_t name_runs_count(const spill_buffer *runs, int64_t first_run) {
    int64_t count = 0;
    for (int64_t i = first_run; i < runs->count; i++)
        count += runs->fragments[i].fragment.names.count;
    return count;
}

static int compare_runs(const void *left, const void *right) {
    const stored_fragment *a = left, *b = right;
    return (a->fragment.first > b->fragment.first) - (a->fragment.first < b->fragment.first);
}

/* Moves the runs into one list, sorted by row, and writes each name's row to `rows`. */
static bool drain(spill_buffer *runs, int64_t first_run, name_list *names, int64_t *rows,
                  parnmf_error *error) {
    if (runs->count > first_run)
        qsort(runs->fragments + first_run, (size_t)(runs->count - first_run),
              sizeof(stored_fragment), compare_runs);
    for (int64_t i = first_run; i < runs->count; i++) {
        stored_fragment *run = &runs->fragments[i];
        const name_list *list = &run->fragment.names;
        if (!spill_fetch(runs, run, error) ||
            !names_append_all(names, list->text, list->bytes, error))
            return false;
        for (int64_t n = 0; n < list->count; n++)
            *rows++ = run->fragment.first + n;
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
