#include "comm/held_rows.h"

#include "base/memory.h"
#include "comm/collective.h"

#include <string.h>

/* Rows of bytes: all of one size, or else names. */
typedef struct {
    range rows;
    const char *bytes;
    int64_t row_size;
    const name_list *names;
} held_bytes;

static int64_t start_of(const held_bytes *held, int64_t row) {
    int64_t place = min64(max64(row - held->rows.first, 0), held->rows.count);
    if (!held->names)
        return place * held->row_size;
    return place < held->names->count ? held->names->starts[place] : held->names->bytes;
}

/* Collective. A new array of the wanted rows' bytes; NULL on all ranks on failure. */
static char *fetch(MPI_Comm comm, const held_bytes *held, range wanted, int64_t *size,
                   parnmf_error *error) {
    int64_t ranks = 0;
    SCOPED range *wishes = all_gather(comm, &wanted, 1, sizeof wanted, &ranks, error);
    if (!wishes)
        return NULL;
    SCOPED int64_t *offsets = allocate(2 * (ranks + 1), sizeof *offsets, error);
    if (!agree(comm, error))
        return NULL;
    for (int r = 0; r < ranks; r++)
        offsets[r] = start_of(held, range_end(wishes[r])) - start_of(held, wishes[r].first);
    SCOPED char *outgoing = allocate(sizes_to_offsets(offsets, ranks), 1, error);
    for (int r = 0; outgoing && r < ranks; r++)
        if (offsets[r + 1] > offsets[r])
            memcpy(outgoing + offsets[r], held->bytes + start_of(held, wishes[r].first),
                   (size_t)(offsets[r + 1] - offsets[r]));
    char *received = all_to_allv(comm, outgoing, offsets, offsets + ranks + 1, 1, error);
    *size = received ? offsets[2 * ranks + 1] : 0;
    return received;
}

bool get_held_rows(void *context, range rows, double *values, parnmf_error *error) {
    const held_factor *factor = context;
    held_bytes held = {factor->rows, (const char *)factor->values,
                       factor->k * (int64_t)sizeof(double)};
    bool is_own = rows.count == 0 ||
                  (rows.first >= held.rows.first && range_end(rows) <= range_end(held.rows));
    bool all_own = all_reduce_int64(factor->comm, is_own, MPI_MIN);
    int64_t size = rows.count * held.row_size;
    SCOPED char *fetched = all_own ? NULL : fetch(factor->comm, &held, rows, &size, error);
    if (size > 0 && (all_own || fetched))
        memcpy(values, all_own ? held.bytes + start_of(&held, rows.first) : fetched, (size_t)size);
    return all_own || fetched;
}

factor_source source_in_held(held_factor *held, int64_t length) {
    int64_t empty = 0;
    for (int64_t i = 0; held->values && i < held->rows.count; i++) {
        int zeros = 0;
        while (zeros < held->k && held->values[i * held->k + zeros] == 0)
            zeros++;
        empty += zeros == held->k;
    }
    return (factor_source){held->comm,
                           held->k,
                           length,
                           held->rows,
                           get_held_rows,
                           held,
                           all_reduce_int64(held->comm, empty, MPI_SUM)};
}

bool fetch_names(MPI_Comm comm, const name_list *own, int64_t first, range wanted, name_list *names,
                 parnmf_error *error) {
    held_bytes held = {{first, own->count}, own->text, .names = own};
    int64_t size = 0;
    SCOPED char *text = fetch(comm, &held, wanted, &size, error);
    return text && names_append_all(names, text, size, error);
}
