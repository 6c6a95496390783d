#include "io/hdf5/h5_driver.h"

#include "comm/collective.h"
#include "io/reading/keys.h"
#include "io/text/numbers.h"

enum {
    BUFFER_BYTES = 1 << 20,
    GATHERED_NAMES = 1 << 16,
    HEAP_ENTRY_BYTES = 36, /* that HDF5 adds to a string of variable length, on average */
    MOST_PADDED_RATIO = 3
};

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

double h5_name_bytes(int64_t count, name_lengths all) {
    double padded = (double)count * (double)all.longest;
    double variable = (double)count * HEAP_ENTRY_BYTES + (double)all.sum;
    return padded > MOST_PADDED_RATIO * variable + BUFFER_BYTES ? variable : padded;
}

bool h5_create_names(const h5_file *file, const char *name, int64_t count, name_lengths own,
                     h5_array *array, parnmf_error *error) {
    name_lengths all = all_name_lengths(file->comm, own);
    bool padded = h5_name_bytes(count, all) >= (double)count * (double)all.longest;
    H5_SCOPED hid_t type =
        padded ? padded_type(max64(all.longest, 1)) : h5_string_type(H5T_VARIABLE);
    return h5_array_create(file, name, type, count, H5_VECTOR, array, error);
}

/* On the first rank. The names are those of the runs of rows, one after another. */
static void write_gathered(const h5_array *array, const range *runs, int64_t run_count,
                           const name_list *names, parnmf_error *error) {
    SCOPED const char **texts = allocate(names->count, sizeof *texts, error);
    for (int64_t i = 0; texts && i < names->count; i++)
        texts[i] = names_get(names, i);
    for (int64_t r = 0, done = 0; texts && r < run_count; done += runs[r++].count)
        h5_write_rows(array, runs[r], array->type, texts + done, error);
}

/* Strings of variable length lie in a heap that only HDF5 can write, on the first rank. */
static bool write_variable(const h5_array *array, range rows, const name_list *names,
                           int64_t first_name, parnmf_error *error) {
    MPI_Comm comm = array->file->comm;
    int64_t batch = divide_up(GATHERED_NAMES, comm_size(comm)), run_count = 0;
    int64_t most = all_reduce_int64(comm, rows.count, MPI_MAX);
    for (int64_t done = 0; done < most; done += batch) {
        range part = {rows.first + done, max64(0, min64(batch, rows.count - done))};
        SCOPED_BY(names_free) name_list gathered = {0};
        for (int64_t n = first_name + done; n < first_name + done + part.count; n++)
            names_append(&gathered, names_get(names, n), names_length(names, n), error);
        if (!names_all_gather(comm, &gathered, error))
            return false;
        SCOPED range *runs = all_gather(comm, &part, 1, sizeof part, &run_count, error);
        if (!runs)
            return false;
        if (comm_rank(comm) == 0)
            write_gathered(array, runs, run_count, &gathered, error);
    }
    return !failed(error);
}

bool h5_write_name_run(const h5_array *array, range rows, const name_list *names,
                       int64_t first_name, parnmf_error *error) {
    if (array->variable_length)
        return write_variable(array, rows, names, first_name, error);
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
    name_lengths lengths = {0};
    names_measure(names, own.first, own.count, &lengths);
    if (h5_create_names(file, name, total, lengths, &array, error))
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
