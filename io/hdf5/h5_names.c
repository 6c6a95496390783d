#include "io/hdf5/h5_driver.h"

#include "comm/collective.h"
#include "io/text/numbers.h"

enum { BUFFER_BYTES = 1 << 20 };

hid_t h5_string_type(size_t size) {
    H5_LOCK;
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

/* Names fill their width, with no room kept for a terminator. */
static hid_t padded_type(int64_t width) {
    H5_LOCK;
    hid_t type = h5_string_type((size_t)width);
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    return type;
}

bool h5_write_text(const h5_file *file, const char *name, const char *text, parnmf_error *error) {
    H5_SCOPED hid_t type = h5_string_type(strlen(text) + 1);
    return h5_write_whole(file, name, type, 1, H5_SCALAR, text, error);
}

static int64_t batch_length(int64_t count, size_t width) {
    return min64(count, 1 + BUFFER_BYTES / (int64_t)width);
}

bool h5_create_names(const h5_file *file, const char *name, int64_t count, int64_t longest,
                     h5_array *array, parnmf_error *error) {
    H5_SCOPED hid_t type = padded_type(all_reduce_int64(file->comm, max64(longest, 1), MPI_MAX));
    return h5_array_create(file, name, type, count, H5_VECTOR, array, error);
}

bool h5_write_name_run(const h5_array *array, range rows, const name_list *names,
                       int64_t first_name, parnmf_error *error) {
    if (failed(error))
        return false;
    size_t width = array->element_size;
    int64_t batch = batch_length(rows.count, width);
    SCOPED char *padded = allocate(batch, width, error);
    for (int64_t done = 0; done < rows.count && !failed(error); done += batch) {
        range part = {rows.first + done, min64(batch, rows.count - done)};
        memset(padded, 0, (size_t)part.count * width);
        for (int64_t i = 0, n = first_name + done; i < part.count; i++, n++)
            if (names)
                memcpy(padded + (size_t)i * width, names_get(names, n), names_length(names, n));
            else
                write_digits(padded + (size_t)i * width, n);
        h5_write_rows(array, part, array->type, padded, error);
    }
    return !failed(error);
}

static bool stack_names(const h5_file *file, const char *name, const name_list *names, range own,
                        parnmf_error *error) {
    int64_t total = all_reduce_int64(file->comm, own.count, MPI_SUM);
    range rows = {sum_below(file->comm, own.count), own.count};
    SCOPED_BY(h5_array_close) h5_array array = {0};
    h5_create_names(file, name, total, names_longest(names), &array, error);
    h5_write_name_run(&array, rows, names, own.first, error);
    return agree(file->comm, error);
}

bool h5_write_names(const h5_file *file, const char *name, const name_list *own,
                    parnmf_error *error) {
    return stack_names(file, name, own, (range){0, own->count}, error);
}

bool h5_write_shared_names(const h5_file *file, const char *name, const name_list *all,
                           parnmf_error *error) {
    range own = even_share(all->count, comm_size(file->comm), comm_rank(file->comm));
    return stack_names(file, name, all, own, error);
}

static void append_fixed(const char *padded, int64_t count, size_t width, name_list *names,
                         parnmf_error *error) {
    for (int64_t i = 0; i < count && !failed(error); i++, padded += width)
        names_append(names, padded, strnlen(padded, width), error);
}

static void append_variable(char **texts, int64_t count, name_list *names, parnmf_error *error) {
    for (int64_t i = 0; i < count; i++) {
        const char *text = texts[i] ? texts[i] : "";
        names_append(names, text, strlen(text), error);
        H5free_memory(texts[i]);
    }
}

/* `element` is the type to read as: the `string` type, or a record with it as its only member. */
static bool read_strings(const h5_array *array, range rows, hid_t element, hid_t string,
                         name_list *names, parnmf_error *error) {
    H5_LOCK;
    size_t width = H5Tget_size(string);
    int64_t batch = batch_length(rows.count, width);
    SCOPED void *buffer = allocate(batch, width, error);
    for (int64_t done = 0; done < rows.count; done += batch) {
        range part = {rows.first + done, min64(batch, rows.count - done)};
        if (!h5_read_rows(array, part, element, buffer, error))
            return false;
        if (H5Tis_variable_str(string) > 0)
            append_variable(buffer, part.count, names, error);
        else
            append_fixed(buffer, part.count, width, names, error);
    }
    return !failed(error);
}

bool h5_read_names(const h5_array *array, range rows, name_list *names, parnmf_error *error) {
    if (failed(error))
        return false;
    if (array->kind != H5T_STRING || array->cols != 1)
        return fail(error, PARNMF_BAD_INPUT, "%s: %s is not a list of names", array->file->path,
                    array->name);
    return read_strings(array, rows, array->type, array->type, names, error);
}

bool h5_read_member_names(const h5_array *array, const char *member, range rows, name_list *names,
                          parnmf_error *error) {
    H5_LOCK;
    int index = H5Tget_member_index(array->type, member);
    H5_SCOPED hid_t field = index < 0 ? 0 : H5Tget_member_type(array->type, (unsigned)index);
    if (index < 0 || H5Tget_class(field) != H5T_STRING)
        return !failed(error);
    H5_SCOPED hid_t only_field = H5Tcreate(H5T_COMPOUND, H5Tget_size(field));
    H5Tinsert(only_field, member, 0, field);
    return read_strings(array, rows, only_field, field, names, error);
}

bool h5_read_list(const h5_file *file, const char *name, name_list *list, parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array array = {0};
    return !h5_exists(file, name) || (h5_array_open(file, name, &array, error) &&
                                      h5_read_names(&array, (range){0, array.rows}, list, error));
}
