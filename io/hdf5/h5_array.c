#include "io/hdf5/h5_driver.h"

#include "comm/collective.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <string.h>

enum { CHUNK_CACHE_BYTES = 32 << 20, CHUNK_CACHE_SLOTS = 10007, VECTOR_CHUNK = 1 << 17 };

static void name_array(h5_array *array, const h5_file *file, const char *name) {
    *array = (h5_array){.file = file};
    snprintf(array->name, sizeof array->name, "%s", name);
}

static bool open_with_cache(h5_array *array, size_t cache_bytes, parnmf_error *error) {
    H5_SCOPED hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, cache_bytes, 1);
    h5_release(&array->id);
    array->id = H5Dopen2(array->file->id, array->name, access);
    return array->id > 0 || h5_fail(array->file, "open", array->name, error);
}

static bool describe(h5_array *array, parnmf_error *error) {
    H5_SCOPED hid_t space = H5Dget_space(array->id);
    H5_SCOPED hid_t layout = H5Dget_create_plist(array->id);
    if (space < 0 || layout < 0 || (array->type = H5Dget_type(array->id)) < 0)
        return h5_fail(array->file, "open", array->name, error);
    hsize_t shape[H5S_MAX_RANK] = {1, 1}, chunk[2] = {1, 1};
    array->dimensions = H5Sget_simple_extent_dims(space, shape, NULL);
    if (array->dimensions < 0 || array->dimensions > 2 || shape[0] > INT64_MAX ||
        shape[1] > INT64_MAX)
        return fail(error, PARNMF_BAD_INPUT, "%s: %s is neither a vector nor a matrix",
                    array->file->path, array->name);
    array->rows = (int64_t)shape[0];
    array->cols = (int64_t)shape[1];
    array->kind = H5Tget_class(array->type);
    array->element_size = H5Tget_size(array->type);
    if (H5Pget_layout(layout) == H5D_CHUNKED && H5Pget_chunk(layout, 2, chunk) > 0) {
        array->chunk_rows = max64(1, (int64_t)chunk[0]);
        array->chunk_cols = max64(1, (int64_t)chunk[1]);
    }
    return true;
}

/* R writes a whole array as one chunk. Unless the cache holds it, each read would inflate it. */
bool h5_array_open(const h5_file *file, const char *name, h5_array *array, parnmf_error *error) {
    H5_LOCK;
    name_array(array, file, name);
    if (failed(error))
        return false;
    if (!h5_exists(file, name))
        return fail(error, PARNMF_BAD_INPUT, "%s: it has no dataset %s", file->path, name);
    if (!open_with_cache(array, CHUNK_CACHE_BYTES, error) || !describe(array, error) ||
        !h5_check_filters(array, error))
        return false;
    size_t two_chunks = 2 * h5_chunk_bytes(array);
    return two_chunks <= CHUNK_CACHE_BYTES || open_with_cache(array, two_chunks, error);
}

/* Setting disk space aside makes a full disk show at once. Not every file system can. */
static void locate_and_reserve(h5_array *array, parnmf_error *error) {
    int64_t bytes = array->rows * array->cols * (int64_t)array->element_size;
    array->offset = (int64_t)H5Dget_offset(array->id);
    if (bytes > 0 &&
        fallocate(array->file->storage->file.descriptor, 0, array->offset, bytes) != 0 &&
        (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
        cannot_write(array->file->path, error);
}

/* On the first rank. */
static void create_dataset(h5_array *array, parnmf_error *error) {
    hsize_t shape[] = {(hsize_t)array->rows, (hsize_t)array->cols};
    hsize_t chunk[] = {(hsize_t)array->chunk_rows, (hsize_t)array->chunk_cols};
    H5_SCOPED hid_t space = H5Screate_simple(array->dimensions, shape, NULL);
    H5_SCOPED hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5_SCOPED hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, true);
    H5Pset_obj_track_times(layout, false);
    if (array->chunk_rows > 0) {
        H5Pset_chunk(layout, array->dimensions, chunk);
        H5Pset_deflate(layout, 1);
    } else if (!array->variable_length) {
        H5Pset_alloc_time(layout, H5D_ALLOC_TIME_EARLY);
        H5Pset_fill_time(layout, H5D_FILL_TIME_NEVER);
    }
    array->id =
        H5Dcreate2(array->file->id, array->name, array->type, space, links, layout, H5P_DEFAULT);
    if (array->id < 0)
        h5_fail(array->file, "create", array->name, error);
    else if (array->chunk_rows == 0 && !array->variable_length)
        locate_and_reserve(array, error);
}

bool h5_array_create_chunked(const h5_file *file, const char *name, hid_t type, int64_t rows,
                             int64_t cols, int64_t chunk_rows, int64_t chunk_cols, h5_array *array,
                             parnmf_error *error) {
    name_array(array, file, name);
    array->dimensions = cols == H5_SCALAR ? 0 : cols == H5_VECTOR ? 1 : 2;
    array->rows = rows;
    array->cols = cols < 0 ? 1 : cols;
    array->chunk_rows = chunk_rows;
    array->chunk_cols = chunk_cols;
    if (!failed(error)) {
        H5_LOCK;
        array->type = H5Tcopy(type);
        array->kind = H5Tget_class(type);
        array->element_size = H5Tget_size(type);
        array->variable_length = H5Tis_variable_str(type) > 0;
        if (comm_rank(file->comm) == 0)
            create_dataset(array, error);
    }
    broadcast(file->comm, 0, &array->offset, 1, sizeof array->offset);
    return agree(file->comm, error);
}

bool h5_array_create(const h5_file *file, const char *name, hid_t type, int64_t rows, int64_t cols,
                     h5_array *array, parnmf_error *error) {
    return h5_array_create_chunked(file, name, type, rows, cols, 0, 0, array, error);
}

void h5_array_close(h5_array *array) {
    h5_release(&array->id);
    h5_release(&array->type);
}

/* False if there is nothing to move: after a failure, or for an empty block. */
static bool has_block(const h5_array *array, range rows, range cols, parnmf_error *error) {
    if (failed(error) || rows.count == 0 || cols.count == 0)
        return false;
    if (rows.first < 0 || rows.count < 0 || range_end(rows) > array->rows || cols.first < 0 ||
        cols.count < 0 || range_end(cols) > array->cols)
        return fail(error, PARNMF_BAD_INPUT, "%s: %s is shorter than the rest of the file implies",
                    array->file->path, array->name);
    return true;
}

/* Has HDF5 read a block into `to`, or else write it from `from`. */
static bool move_block(const h5_array *array, range rows, range cols, hid_t type, void *to,
                       const void *from, parnmf_error *error) {
    H5_LOCK;
    hsize_t start[] = {(hsize_t)rows.first, (hsize_t)cols.first};
    hsize_t shape[] = {(hsize_t)rows.count, (hsize_t)cols.count};
    H5_SCOPED hid_t in_memory = H5Screate_simple(array->dimensions, shape, NULL);
    H5_SCOPED hid_t in_file = H5Dget_space(array->id);
    if (array->dimensions > 0)
        H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, shape, NULL);
    herr_t status = to ? H5Dread(array->id, type, in_memory, in_file, H5P_DEFAULT, to)
                       : H5Dwrite(array->id, type, in_memory, in_file, H5P_DEFAULT, from);
    return status >= 0 || h5_fail(array->file, to ? "read" : "write", array->name, error);
}

bool h5_read_block(const h5_array *array, range rows, range cols, hid_t type, void *values,
                   parnmf_error *error) {
    if (!has_block(array, rows, cols, error))
        return !failed(error);
    return move_block(array, rows, cols, type, values, NULL, error);
}

/* The values in the array's type, in new memory; NULL if they have that type, or on failure. */
static void *convert(const h5_array *array, hid_t type, const void *values, int64_t count,
                     parnmf_error *error) {
    H5_LOCK;
    if (H5Tequal(type, array->type) > 0)
        return NULL;
    if (H5Tequal(type, H5T_NATIVE_DOUBLE) > 0 && H5Tequal(array->type, H5T_NATIVE_FLOAT) > 0) {
        float *narrow = allocate(count, sizeof *narrow, error); /* far quicker than by HDF5 */
        for (int64_t i = 0; narrow && i < count; i++)
            narrow[i] = (float)((const double *)values)[i];
        return narrow;
    }
    size_t size = H5Tget_size(type);
    void *copy = allocate(count, size > array->element_size ? size : array->element_size, error);
    if (copy && H5Tconvert(type, array->type, (size_t)count,
                           memcpy(copy, values, (size_t)count * size), NULL, H5P_DEFAULT) < 0)
        h5_fail(array->file, "write", array->name, error);
    return copy;
}

bool h5_write_block(const h5_array *array, range rows, range cols, hid_t type, const void *values,
                    parnmf_error *error) {
    if (!has_block(array, rows, cols, error))
        return !failed(error);
    if (array->variable_length)
        return move_block(array, rows, cols, type, NULL, values, error);
    SCOPED void *converted = convert(array, type, values, rows.count * cols.count, error);
    const char *bytes = converted ? converted : values;
    int64_t size = (int64_t)array->element_size;
    int64_t rows_at_once = cols.count == array->cols ? rows.count : 1;
    for (int64_t r = 0; r < rows.count; r += rows_at_once)
        shared_write(&array->file->storage->file,
                     array->offset + ((rows.first + r) * array->cols + cols.first) * size,
                     bytes + r * cols.count * size, (size_t)(rows_at_once * cols.count * size),
                     error);
    return !failed(error);
}

bool h5_read_rows(const h5_array *array, range rows, hid_t type, void *values,
                  parnmf_error *error) {
    return h5_read_block(array, rows, (range){0, array->cols}, type, values, error);
}

bool h5_write_rows(const h5_array *array, range rows, hid_t type, const void *values,
                   parnmf_error *error) {
    return h5_write_block(array, rows, (range){0, array->cols}, type, values, error);
}

/* A compressed chunk. One of no bytes is not stored. */
typedef struct {
    hsize_t corner[2];
    size_t bytes;
    int64_t offset;
} chunk_place;

/* On the first rank: has HDF5 find room for each rank's chunk and index it, but not write it.
 * Meanwhile HDF5 may flush its cache, so the driver tells a chunk by the address `unread`. */
static void place_chunks(const h5_array *array, chunk_place *places, int count, const void *unread,
                         parnmf_error *error) {
    H5_LOCK;
    h5_storage *storage = array->file->storage;
    storage->placeholder = unread;
    for (chunk_place *p = places; p < places + count; p++) {
        if (p->bytes > 0 &&
            H5Dwrite_chunk(array->id, H5P_DEFAULT, 0, p->corner, p->bytes, unread) < 0)
            h5_fail(array->file, "write", array->name, error);
        p->offset = storage->placed;
    }
    storage->placeholder = NULL;
}

bool h5_write_chunk(const h5_array *array, int64_t row, int64_t col, const void *values,
                    parnmf_error *error) {
    MPI_Comm comm = array->file->comm;
    int ranks = comm_size(comm);
    size_t room = libdeflate_zlib_compress_bound(NULL, h5_chunk_bytes(array));
    SCOPED char *packed = allocate(1, room, error);
    SCOPED chunk_place *places = allocate(ranks, sizeof *places, error);
    chunk_place own = {.corner = {(hsize_t)row, (hsize_t)col}};
    if (values && packed) {
        struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
        if (compressor)
            own.bytes =
                libdeflate_zlib_compress(compressor, values, h5_chunk_bytes(array), packed, room);
        else
            record_failure(error, PARNMF_NO_MEMORY, "out of memory to compress %s", array->name);
        libdeflate_free_compressor(compressor);
    }
    if (!agree(comm, error))
        return false;
    MPI_Gather(&own, sizeof own, MPI_BYTE, places, sizeof own, MPI_BYTE, 0, comm);
    if (comm_rank(comm) == 0)
        place_chunks(array, places, ranks, packed, error);
    MPI_Scatter(places, sizeof own, MPI_BYTE, &own, sizeof own, MPI_BYTE, 0, comm);
    if (agree(comm, error))
        shared_write(&array->file->storage->file, own.offset, packed, own.bytes, error);
    return agree(comm, error);
}

static bool mostly_repeats(hid_t type, const char *values, int64_t count) {
    H5_LOCK;
    size_t size = H5Tget_size(type);
    int64_t repeats = 0;
    for (int64_t i = 1; i < count; i++, values += size)
        repeats += memcmp(values, values + size, size) == 0;
    return repeats > count / 2;
}

bool h5_write_whole(const h5_file *file, const char *name, hid_t type, int64_t rows, int64_t cols,
                    const void *values, parnmf_error *error) {
    bool writes = comm_rank(file->comm) == 0 && !failed(error);
    bool compressed =
        writes && cols == H5_VECTOR && rows > VECTOR_CHUNK && mostly_repeats(type, values, rows);
    SCOPED_BY(h5_array_close) h5_array array = {0};
    if (h5_array_create_chunked(file, name, type, rows, cols, compressed ? VECTOR_CHUNK : 0,
                                compressed, &array, error) &&
        writes) {
        H5_LOCK;
        if (H5Dwrite(array.id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0 ||
            (compressed && H5Dflush(array.id) < 0))
            h5_fail(file, "write", name, error);
    }
    return agree(file->comm, error);
}

void *h5_read_whole(const h5_file *file, const char *name, hid_t type, int64_t count,
                    parnmf_error *error) {
    H5_LOCK;
    SCOPED_BY(h5_array_close) h5_array array = {0};
    int64_t found = 0;
    if (!h5_array_open(file, name, &array, error))
        return NULL;
    if (__builtin_mul_overflow(array.rows, array.cols, &found) || found != count) {
        record_failure(error, PARNMF_BAD_INPUT, "%s: %s should have %lld elements", file->path,
                       name, (long long)count);
        return NULL;
    }
    void *values = allocate(count, H5Tget_size(type), error);
    if (!h5_read_rows(&array, (range){0, array.rows}, type, values, error))
        release(&values);
    return values;
}

bool h5_read_numbers(const h5_file *file, const char *name, int64_t count, double *values,
                     parnmf_error *error) {
    SCOPED double *stored = h5_read_whole(file, name, H5T_NATIVE_DOUBLE, count, error);
    if (stored)
        memcpy(values, stored, (size_t)count * sizeof *values);
    return stored != NULL;
}
