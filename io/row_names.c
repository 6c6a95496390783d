#include "io/row_names.h"

#include "base/memory.h"
#include "comm/collective.h"

#include <stdio.h>
#include <string.h>

bool scattered_add(scattered_names *s, int64_t row, const char *name, size_t length,
                   parnmf_error *error) {
    if (!reserve(&s->rows, &s->capacity, s->names.count + 1, sizeof(int64_t), error))
        return false;
    s->rows[s->names.count] = row;
    return names_append(&s->names, name, length, error);
}

bool scattered_add_run(scattered_names *s, int64_t first_row, const name_list *names, range run,
                       parnmf_error *error) {
    for (int64_t i = run.first; i < range_end(run); i++)
        if (!scattered_add(s, first_row++, names_get(names, i), names_length(names, i), error))
            return false;
    return true;
}

static bool list_in_order(const int64_t *rows, const char *text, int64_t count, range mine,
                          name_list *names, parnmf_error *error) {
    SCOPED const char **by_row = allocate_zeroed(mine.count, sizeof *by_row, error);
    if (!by_row)
        return false;
    for (int64_t i = 0; i < count; i++, text += strlen(text) + 1)
        by_row[rows[i] - mine.first] = text;
    for (int64_t row = 0; row < mine.count; row++) {
        char number[24];
        if (!by_row[row])
            snprintf(number, sizeof number, "%lld", (long long)mine.first + row);
        const char *name = by_row[row] ? by_row[row] : number;
        if (!names_append(names, name, strlen(name), error))
            return false;
    }
    return true;
}

bool scattered_collect(MPI_Comm comm, const scattered_names *s, range mine, name_list *names,
                       parnmf_error *error) {
    int ranks = comm_size(comm);
    SCOPED int64_t *sent = allocate(ranks + 1, sizeof *sent, error);
    SCOPED int64_t *received = allocate(ranks + 1, sizeof *received, error);
    if (!agree(comm, error))
        return false;
    MPI_Allgather(&mine.first, 1, MPI_INT64_T, sent, 1, MPI_INT64_T, comm);
    for (int r = 0; r <= ranks; r++)
        sent[r] = r < ranks ? lower_bound(s->rows, s->names.count, sent[r]) : s->names.count;
    SCOPED int64_t *rows = deliver(comm, s->rows, sent, received, sizeof *rows, error);
    if (!rows)
        return false;
    int64_t count = received[ranks];
    for (int r = 0; r <= ranks; r++)
        sent[r] = sent[r] < s->names.count ? s->names.starts[sent[r]] : s->names.bytes;
    SCOPED char *text = deliver(comm, s->names.text, sent, received, 1, error);
    if (text)
        list_in_order(rows, text, count, mine, names, error);
    return agree(comm, error);
}

void scattered_free(scattered_names *s) {
    names_free(&s->names);
    free(s->rows);
    *s = (scattered_names){0};
}
