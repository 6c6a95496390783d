#include "io/hdf5/h5.h"

#include "base/transfer.h"
#include "comm/collective.h"

#include <stdio.h>

enum { CHUNK_CACHE_BYTES = 32 << 20, CHUNK_CACHE_SLOTS = 10007 };

static bool describe(h5_array *array, parnmf_error *error) {
    H5_SCOPED hid_t space = H5Dget_space(array->id);
    H5_SCOPED hid_t type = H5Dget_type(array->id);
    hsize_t shape[H5S_MAX_RANK] = {1, 1};
    array->dimensions = H5Sget_simple_extent_dims(space, shape, NULL);
    if (array->dimensions < 0 || array->dimensions > 2 || shape[0] > INT64_MAX ||
        shape[1] > INT64_MAX)
        return fail(error, PARNMF_BAD_INPUT, "%s: %s is neither a vector nor a matrix",
                    array->file->path, array->name);
    array->rows = (int64_t)shape[0];
    array->cols = (int64_t)shape[1];
    array->kind = H5Tget_class(type);
    array->element_size = H5Tget_size(type);
    return true;
}

static void name_array(h5_array *array, const h5_file *file, const char *name) {
    *array = (h5_array){.file = file};
    snprintf(array->name, sizeof array->name, "%s", name);
}

bool h5_array_open(const h5_file *file, const char *name, h5_array *array, parnmf_error *error) {
    name_array(array, file, name);
    if (failed(error))
        return false;
    if (!h5_exists(file, name))
        return fail(error, PARNMF_BAD_INPUT, "%s: it has no dataset %s", file->path, name);
    H5_SCOPED hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, CHUNK_CACHE_BYTES, 1);
    array->id = H5Dopen2(file->id, name, access);
    return array->id > 0 ? describe(array, error) : h5_fail(file, "open", name, error);
}

bool h5_array_create(const h5_file *file, const char *name, hid_t type, int64_t rows, int64_t cols,
                     h5_array *array, parnmf_error *error) {
    name_array(array, file, name);
    if (!agree(file->comm, error))
        return false;
    hsize_t shape[] = {(hsize_t)rows, (hsize_t)cols};
    H5_SCOPED hid_t space = H5Screate_simple(cols == H5_VECTOR ? 1 : 2, shape, NULL);
    H5_SCOPED hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5_SCOPED hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, true);
    H5Pset_alloc_time(layout, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(layout, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(layout, false);
    array->id = H5Dcreate2(file->id, name, type, space, links, layout, H5P_DEFAULT);
    if (array->id > 0)
        describe(array, error);
    else
        h5_fail(file, "create", name, error);
    int64_t bytes = array->rows * array->cols * (int64_t)array->element_size;
    return h5_reserve(file, (range){bytes ? (int64_t)H5Dget_offset(array->id) : 0, bytes}, error);
}

void h5_array_close(h5_array *array) {
    h5_release(&array->id);
}

static bool move_piece(const h5_array *array, range rows, range cols, hid_t type, void *values,
                       bool writing, parnmf_error *error) {
    hsize_t start[] = {(hsize_t)rows.first, (hsize_t)cols.first};
    hsize_t shape[] = {(hsize_t)rows.count, (hsize_t)cols.count};
    H5_SCOPED hid_t in_memory = H5Screate_simple(array->dimensions, shape, NULL);
    H5_SCOPED hid_t in_file = H5Dget_space(array->id);
    if (array->dimensions > 0)
        H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, shape, NULL);
    herr_t status = writing ? H5Dwrite(array->id, type, in_memory, in_file, H5P_DEFAULT, values)
                            : H5Dread(array->id, type, in_memory, in_file, H5P_DEFAULT, values);
    return status >= 0 || h5_fail(array->file, writing ? "write" : "read", array->name, error);
}

/* In pieces below the transfer limit: runs of whole rows, or runs within one row. Transfers are
 * independent, since a collective one hangs when it fails on some ranks. */
static bool move_block(const h5_array *array, range rows, range cols, hid_t type, char *values,
                       bool writing, parnmf_error *error) {
    if (failed(error) || rows.count == 0 || cols.count == 0)
        return !failed(error);
    if (rows.first < 0 || rows.count < 0 || range_end(rows) > array->rows || cols.first < 0 ||
        cols.count < 0 || range_end(cols) > array->cols)
        return fail(error, PARNMF_BAD_INPUT, "%s: %s is shorter than the rest of the file implies",
                    array->file->path, array->name);
    size_t size = H5Tget_size(type);
    int64_t limit = transfer_limit(size > array->element_size ? size : array->element_size);
    int64_t width = min64(limit, cols.count), height = limit / width;
    for (int64_t r = 0; r < rows.count; r += height)
        for (int64_t c = 0; c < cols.count; c += width)
            if (!move_piece(array, (range){rows.first + r, min64(height, rows.count - r)},
                            (range){cols.first + c, min64(width, cols.count - c)}, type,
                            values + (size_t)(r * cols.count + c) * size, writing, error))
                return false;
    return true;
}

bool h5_read_block(const h5_array *array, range rows, range cols, hid_t type, void *values,
                   parnmf_error *error) {
    return move_block(array, rows, cols, type, values, false, error);
}

bool h5_write_block(const h5_array *array, range rows, range cols, hid_t type, const void *values,
                    parnmf_error *error) {
    return move_block(array, rows, cols, type, (void *)values, true, error);
}

bool h5_read_rows(const h5_array *array, range rows, hid_t type, void *values,
                  parnmf_error *error) {
    return h5_read_block(array, rows, (range){0, array->cols}, type, values, error);
}

bool h5_write_rows(const h5_array *array, range rows, hid_t type, const void *values,
                   parnmf_error *error) {
    return h5_write_block(array, rows, (range){0, array->cols}, type, values, error);
}

bool h5_write_whole(const h5_file *file, const char *name, hid_t type, int64_t rows, int64_t cols,
                    const void *values, parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array array = {0};
    if (h5_array_create(file, name, type, rows, cols, &array, error) && comm_rank(file->comm) == 0)
        h5_write_rows(&array, (range){0, rows}, type, values, error);
    return agree(file->comm, error);
}

void *h5_read_whole(const h5_file *file, const char *name, hid_t type, int64_t count,
                    parnmf_error *error) {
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
