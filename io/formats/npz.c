/* What scipy.sparse.save_npz writes, for CSR, CSC and COO matrices. */
#include "io/reading/compressed_arrays.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/npy.h"

#include <string.h>

enum { FORMAT_BYTES = 64, COORDINATE_BLOCK = 1 << 19 };

/* Spreadsheets and much else are ZIP archives too, so the first member must be an array. */
static bool recognizes(const file_head *head) {
    enum { NAME_LENGTH_AT = 26, NAME_AT = 30 };
    if (!has_magic(head, "PK\3\4"))
        return has_extension(head, " npz ");
    int64_t end = NAME_AT + (uint8_t)head->bytes[NAME_LENGTH_AT];
    return has_extension(head, " npz ") ||
           (end <= head->end - head->bytes && memcmp(head->bytes + end - 4, ".npy", 4) == 0);
}

/* The name is bytes, or in old files UTF-32: dropping the zero bytes reads both. */
static bool read_format(const shard *s, char *format, parnmf_error *error) {
    SCOPED_BY(npy_close) npy_member member = {0};
    bool found = false;
    if (!npy_open(s->path, "format", &member, &found, error))
        return false;
    if (!found || member.header.length != 1 || member.header.size >= FORMAT_BYTES)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s holds no sparse matrix; write one with scipy.sparse.save_npz", s->path);
    char stored[FORMAT_BYTES];
    member.header.swapped = false;
    if (!npy_read(&member, (range){0, 1}, stored, error))
        return false;
    for (size_t i = 0; i < member.header.size; i++)
        if (stored[i])
            *format++ = stored[i];
    *format = '\0';
    return true;
}

static bool read_shape(shard *s, parnmf_error *error) {
    SCOPED_BY(npy_close) npy_member member = {0};
    number_array array;
    int64_t shape[2] = {-1, -1};
    if (!npy_open_numbers(s->path, "shape", &member, &array, error))
        return false;
    if (array.length == 2 && holds_integers(&array))
        numbers_read_indices(&array, (range){0, 2}, NULL, shape, error);
    if (failed(error) || shape[0] < 0 || shape[1] < 0)
        return fail(error, PARNMF_BAD_INPUT, "%s: its shape is not that of a matrix", s->path);
    s->rows = shape[0];
    s->cols = shape[1];
    return true;
}

/* Makes a row of the fragment from each run of entries that share a row. */
static bool group_by_row(const shard *s, const int64_t *rows, int64_t count, fragment *p,
                         parnmf_error *error) {
    int64_t runs = 1;
    for (int64_t i = 1; i < count; i++)
        runs += rows[i] != rows[i - 1];
    free(p->matrix.offsets);
    int64_t *offsets = p->matrix.offsets = allocate(runs + 1, sizeof *offsets, error);
    if (!offsets || !(p->indices = allocate(runs, sizeof *p->indices, error)))
        return false;
    for (int64_t run = 0, i = 0; run < runs; run++) {
        int64_t row = p->indices[run] = rows[i];
        if (row < 0 || row >= s->rows)
            return fail(error, PARNMF_BAD_INPUT, "%s: row index %lld is outside its %lld rows",
                        s->path, (long long)row, (long long)s->rows);
        for (offsets[run] = i; i < count && rows[i] == row;)
            i++;
    }
    offsets[runs] = count;
    p->matrix.rows = runs;
    return true;
}

/* In `arrays`, `indptr` stands for each entry's row. */
static bool add_coordinates(shard *s, const compressed_arrays *arrays, range part, int64_t *rows,
                            parnmf_error *error) {
    SCOPED_BY(fragment_free) fragment p = {0};
    return csr_allocate(&p.matrix, 0, s->cols, part.count, PARNMF_SINGLE, error) &&
           read_entries(arrays, part, s->threads, &p.matrix, rows, error) &&
           group_by_row(s, rows, part.count, &p, error) && shard_add(s, &p, error);
}

static bool read_coordinates(shard *s, const compressed_arrays *arrays, parnmf_error *error) {
    if (!check_index_array(s, &arrays->indptr, &arrays->data, error) ||
        !check_index_array(s, &arrays->indices, &arrays->data, error))
        return false;
    range mine = even_share(arrays->data.length, comm_size(s->comm), comm_rank(s->comm));
    int64_t block = min64(min64(COORDINATE_BLOCK, s->fragment_entries), mine.count);
    SCOPED int64_t *rows = allocate(block, sizeof *rows, error);
    for (int64_t at = mine.first; at < range_end(mine) && !failed(error); at += block)
        add_coordinates(s, arrays, (range){at, min64(block, range_end(mine) - at)}, rows, error);
    return !failed(error);
}

static bool read_npz(shard *s, parnmf_error *error) {
    char format[FORMAT_BYTES] = "";
    if (read_format(s, format, error))
        read_shape(s, error);
    bool coordinates = strcmp(format, "coo") == 0, by_column = strcmp(format, "csc") == 0;
    if (!coordinates && !by_column && strcmp(format, "csr") != 0)
        record_failure(error, PARNMF_BAD_INPUT,
                       "%s holds a matrix of format '%s'; save its .tocsr() instead", s->path,
                       format);
    SCOPED_BY(npy_close) npy_member major = {0};
    SCOPED_BY(npy_close) npy_member minor = {0};
    SCOPED_BY(npy_close) npy_member data = {0};
    compressed_arrays arrays = {.by_column = by_column, .concurrent = true};
    npy_open_numbers(s->path, coordinates ? "row" : "indptr", &major, &arrays.indptr, error);
    npy_open_numbers(s->path, coordinates ? "col" : "indices", &minor, &arrays.indices, error);
    npy_open_numbers(s->path, "data", &data, &arrays.data, error);
    return agree(s->comm, error) && (coordinates ? read_coordinates(s, &arrays, error)
                                                 : read_compressed_arrays(s, &arrays, error));
}

static int64_t read_size(shard *s, parnmf_error *error) {
    SCOPED_BY(npy_close) npy_member data = {0};
    bool stated = read_shape(s, error) && npy_open(s->path, "data", &data, NULL, error);
    return stated && data.header.dimensions == 1 ? data.header.length : 0;
}

const matrix_format npz_format = {.name = "npz",
                                  .title = "scipy sparse .npz",
                                  .samples = "rows",
                                  .recognizes = recognizes,
                                  .read = read_npz,
                                  .read_size = read_size};
