#include "io/reading/origin.h"

#include "base/memory.h"
#include "io/reading/compressed_arrays.h"
#include "io/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *path;
    int descriptor;
    const number_array *array;
} open_array;

static range bytes_of(const number_array *array, range part) {
    int64_t size = (int64_t)number_size(array->type);
    return (range){array->place + part.first * size, part.count * size};
}

static bool cannot_read(const char *path, parnmf_error *error) {
    return fail(error, PARNMF_IO_ERROR, "cannot read %s again: %s", path, strerror(errno));
}

static bool read_plainly(void *source, range part, void *elements, parnmf_error *error) {
    const open_array *file = source;
    range bytes = bytes_of(file->array, part);
    return read_at(file->descriptor, bytes.first, elements, (size_t)bytes.count) ||
           cannot_read(file->path, error);
}

/* A file is opened for each read, since an input may have more shards than a process descriptors.
 */
bool origin_read(const entry_origin *origin, csr *matrix, parnmf_error *error) {
    range part = {origin->first, csr_entries(matrix)};
    csr read = {0};
    if (!csr_allocate(&read, 0, matrix->cols, part.count, PARNMF_SINGLE, error))
        return false;
    free(read.offsets);
    read.rows = matrix->rows;
    read.offsets = matrix->offsets;
    *matrix = read;
    int descriptor = open(origin->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return cannot_read(origin->path, error);
    open_array files[] = {{origin->path, descriptor, &origin->indices},
                          {origin->path, descriptor, &origin->data}};
    compressed_arrays arrays = {
        .indices = {.type = origin->indices.type, .source = &files[0], .read = read_plainly},
        .data = {.type = origin->data.type, .source = &files[1], .read = read_plainly},
        .concurrent = true};
    read_entries(&arrays, part, origin->threads, matrix, NULL, error);
    close(descriptor);
    return !failed(error) &&
           (csr_is_clean(matrix, threads_for(part.count, origin->threads)) ||
            fail(error, PARNMF_BAD_INPUT, "%s has changed since it was first read", origin->path));
}

void origin_read_ahead(const entry_origin *origin, int64_t entries) {
    int descriptor = open(origin->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    const number_array *arrays[] = {&origin->indices, &origin->data};
    for (int i = 0; i < LENGTH_OF(arrays); i++) {
        range bytes = bytes_of(arrays[i], (range){origin->first, entries});
        posix_fadvise(descriptor, bytes.first, bytes.count, POSIX_FADV_WILLNEED);
    }
    close(descriptor);
}
