#include "io/hdf5/h5_matrix.h"

#include "comm/collective.h"
#include "io/hdf5/h5_chunks.h"
#include "io/hdf5/h5_driver.h"
#include "io/reading/compressed_arrays.h"

#include <math.h>
#include <string.h>

enum {
    DENSE_BLOCK = 1 << 18,    /* numbers read at a time... */
    MAX_DENSE_BLOCK = 1 << 25 /* ...or up to this many, to take chunks whole */
};

bool h5_head_matches(const file_head *head, bool (*test)(const h5_file *file)) {
    SCOPED_BY(h5_close) h5_file file = {0};
    return !head->compressed && has_magic(head, "\x89HDF\r\n\x1a\n") &&
           (!h5_open(MPI_COMM_SELF, head->path, &file, &(parnmf_error){0}) || test(&file));
}

/* HDF5 reads what was never written as zeros, so a tiny file can declare any length. */
static bool check_stored(const h5_array *array, parnmf_error *error) {
    double rows = (double)array->rows, cols = (double)array->cols;
    if (rows * cols == 0)
        return true;
    H5_SCOPED hid_t space = H5Dget_space(array->id);
    hsize_t chunks = 0;
    if (array->chunk_rows > 0 && H5Dget_num_chunks(array->id, space, &chunks) < 0)
        return h5_fail(array->file, "read", array->name, error);
    bool stored = array->chunk_rows > 0
                      ? (double)chunks >= ceil(rows / (double)array->chunk_rows) *
                                              ceil(cols / (double)array->chunk_cols)
                      : H5Dget_storage_size(array->id) > 0 &&
                            rows * cols <= (double)array->file->storage->size;
    return stored ||
           fail(error, PARNMF_BAD_INPUT, "%s: %s declares %.0f elements that were not all written",
                array->file->path, array->name, rows * cols);
}

bool h5_open_stored(const h5_file *file, const char *group, const char *member, h5_array *array,
                    parnmf_error *error) {
    H5_LOCK;
    SCOPED char *name = format_text(error, member ? "%s/%s" : "%s", group, member);
    return name && h5_array_open(file, name, array, error) && check_stored(array, error);
}

static hid_t native_type(number_type type) {
    const hid_t types[] = {H5T_NATIVE_INT8,  H5T_NATIVE_UINT8,  H5T_NATIVE_INT16, H5T_NATIVE_UINT16,
                           H5T_NATIVE_INT32, H5T_NATIVE_UINT32, H5T_NATIVE_INT64, H5T_NATIVE_UINT64,
                           H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE};
    return types[type];
}

/* Booleans are enumerations. HDF5 converts odd widths, such as half floats, to double. */
static bool find_type(const h5_array *array, number_type *type, parnmf_error *error) {
    if (array->kind != H5T_INTEGER && array->kind != H5T_FLOAT && array->kind != H5T_ENUM)
        return fail(error, PARNMF_BAD_INPUT, "%s: %s does not hold real numbers", array->file->path,
                    array->name);
    H5_LOCK;
    const char *kind = array->kind == H5T_FLOAT ? "f" : H5Tget_sign(array->type) ? "i" : "u";
    if (!number_type_of(*kind, array->element_size, type))
        *type = NUMBER_DOUBLE;
    return true;
}

static bool open_numbers(const shard *s, const h5_file *file, const char *group, const char *member,
                         h5_vector *vector, number_array *array, parnmf_error *error) {
    const h5_array *stored = &vector->array;
    if (!h5_open_stored(file, group, member, &vector->array, error))
        return false;
    *array = (number_array){stored->name, stored->rows, .source = vector, .read = h5_vector_read};
    if (stored->dimensions != 1)
        return fail(error, PARNMF_BAD_INPUT, "%s: %s is not a vector", file->path, array->name);
    if (!find_type(stored, &array->type, error))
        return false;
    h5_vector_start(vector, native_type(array->type), s->threads);
    H5_LOCK;
    haddr_t place = H5Dget_offset(stored->id);
    if (place != HADDR_UNDEF && H5Tequal(stored->type, vector->type) > 0)
        array->place = (int64_t)place;
    return true;
}

bool h5_read_sparse(shard *s, const h5_file *file, const char *group, bool by_column,
                    parnmf_error *error) {
    SCOPED_BY(h5_vector_close) h5_vector indptr = {0};
    SCOPED_BY(h5_vector_close) h5_vector indices = {0};
    SCOPED_BY(h5_vector_close) h5_vector data = {0};
    compressed_arrays arrays = {.by_column = by_column};
    open_numbers(s, file, group, "indptr", &indptr, &arrays.indptr, error);
    open_numbers(s, file, group, "indices", &indices, &arrays.indices, error);
    open_numbers(s, file, group, "data", &data, &arrays.data, error);
    return read_compressed_arrays(s, &arrays, error);
}

int64_t h5_count_entries(const h5_file *file, const char *group, parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array data = {0};
    return h5_open_stored(file, group, "data", &data, error) ? data.rows : 0;
}

bool h5_read_dense(shard *s, const h5_array *matrix, parnmf_error *error) {
    number_type type = NUMBER_DOUBLE;
    if (!find_type(matrix, &type, error) || s->cols == 0)
        return !failed(error);
    bool single = type == NUMBER_FLOAT || number_size(type) <= 2;
    int64_t height = round_up(divide_up(min64(DENSE_BLOCK, s->fragment_entries), s->cols),
                              max64(1, matrix->chunk_rows));
    range mine = even_share(s->rows, comm_size(s->comm), comm_rank(s->comm));
    height = max64(1, min64(min64(height, MAX_DENSE_BLOCK / s->cols), mine.count));
    SCOPED void *values =
        allocate(height * s->cols, single ? sizeof(float) : sizeof(double), error);
    parnmf_dense block = {.cols = s->cols,
                          .row_step = s->cols,
                          .col_step = 1,
                          .values32 = single ? values : NULL,
                          .values64 = values};
    for (int64_t row = mine.first; row < range_end(mine) && !failed(error); row += block.rows) {
        block.rows = min64(height - row % height, range_end(mine) - row);
        if (h5_read_rows(matrix, (range){row, block.rows},
                         single ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE, values, error))
            shard_add_dense(s, &block, row, error);
    }
    return !failed(error);
}

bool h5_axis_share(const shard *s, const h5_array *array, const name_list *names, range *part,
                   parnmf_error *error) {
    bool of_rows = names == &s->row_names;
    int64_t count = of_rows ? s->rows : s->cols;
    if (array->rows != count || array->cols != 1)
        return fail(error, PARNMF_BAD_INPUT, "%s: the matrix has %lld %s, but %s has %lld names",
                    s->path, (long long)count, of_rows ? "rows" : "columns", array->name,
                    (long long)array->rows);
    *part = even_share(count, comm_size(s->comm), comm_rank(s->comm));
    return true;
}

bool h5_read_axis_names(const shard *s, const h5_array *array, const char *member, name_list *names,
                        parnmf_error *error) {
    range part = {0, 0};
    if (!h5_axis_share(s, array, names, &part, error))
        return false;
    return member ? h5_read_member_names(array, member, part, names, error)
                  : h5_read_names(array, part, names, error);
}

void shard_show_names(const shard *s, const char *key, const name_list *names) {
    json_t *list = json_array();
    for (int64_t i = 0; i < names->count; i++)
        json_array_append_new(list, json_string(names_get(names, i)));
    json_object_set_new(s->details, key, list);
}
