#include "io/hdf5/h5_driver.h"

#include "comm/collective.h"

#include <string.h>

/* One element of an attribute in memory. */
typedef union {
    int64_t integer;
    double real;
    const char *text;
} cell;

/* The type that h5py takes for a boolean. */
static hid_t boolean_type(void) {
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

static hid_t type_of(const json_t *sample) {
    if (json_is_boolean(sample))
        return boolean_type();
    if (json_is_string(sample))
        return h5_string_type(H5T_VARIABLE);
    return H5Tcopy(json_is_integer(sample) ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE);
}

static void fill_cells(const json_t *value, size_t count, const json_t *sample, cell *cells) {
    for (size_t i = 0; i < count; i++) {
        const json_t *element = json_is_array(value) ? json_array_get(value, i) : value;
        if (json_is_boolean(sample))
            ((int8_t *)cells)[i] = json_is_true(element);
        else if (json_is_string(sample))
            cells[i].text = json_string_value(element);
        else if (json_is_integer(sample))
            cells[i].integer = json_integer_value(element);
        else
            cells[i].real = json_number_value(element);
    }
}

static bool write_value(const h5_file *file, hid_t object, const char *name, const json_t *value,
                        parnmf_error *error) {
    hsize_t count = json_is_array(value) ? json_array_size(value) : 1;
    const json_t *sample = json_is_array(value) ? json_array_get(value, 0) : value;
    bool fixed = json_is_string(value) && file->fixed_strings;
    SCOPED cell *cells = allocate((int64_t)count, sizeof *cells, error);
    if (!cells)
        return false;
    fill_cells(value, count, sample, cells);
    H5_SCOPED hid_t space = H5Screate_simple(json_is_array(value), &count, NULL);
    H5_SCOPED hid_t type = fixed ? h5_string_type(json_string_length(value) + 1) : type_of(sample);
    H5_SCOPED hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    return (attribute > 0 &&
            H5Awrite(attribute, type, fixed ? (const void *)cells->text : cells) >= 0) ||
           h5_fail(file, "write the attribute", name, error);
}

/* False with no failure recorded is a lack of memory. */
static bool write_members(const h5_file *file, const char *object, json_t *values,
                          parnmf_error *error) {
    H5_LOCK;
    H5_SCOPED hid_t target = H5Oopen(file->id, object, H5P_DEFAULT);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(values, name, value) {
        SCOPED char *text = json_is_object(value) ? json_dumps(value, JSON_SORT_KEYS) : NULL;
        json_auto_t *flat = json_is_object(value) ? json_string(text) : json_incref(value);
        if (!flat || (!json_is_null(flat) && !write_value(file, target, name, flat, error)))
            return false;
    }
    return values != NULL;
}

bool h5_write_attributes(const h5_file *file, const char *object, json_t *values,
                         parnmf_error *error) {
    if (!failed(error) && comm_rank(file->comm) == 0 && !write_members(file, object, values, error))
        record_failure(error, PARNMF_NO_MEMORY, "out of memory for the attributes of %s", object);
    json_decref(values);
    return agree(file->comm, error);
}

static json_t *read_strings(hid_t attribute, hid_t type, int64_t count, parnmf_error *error) {
    size_t width = H5Tget_size(type);
    SCOPED void *buffer = allocate(count, width, error);
    if (!buffer || H5Aread(attribute, type, buffer) < 0)
        return NULL;
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        if (H5Tis_variable_str(type) > 0) {
            char *text = ((char **)buffer)[i];
            json_array_append_new(list, json_string(text ? text : ""));
            H5free_memory(text);
        } else {
            const char *text = (char *)buffer + (size_t)i * width;
            json_array_append_new(list, json_stringn(text, strnlen(text, width)));
        }
    return list;
}

static json_t *read_numbers(hid_t attribute, H5T_class_t kind, int64_t count, parnmf_error *error) {
    SCOPED cell *cells = allocate(count, sizeof *cells, error);
    hid_t type = kind == H5T_FLOAT ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64;
    if (!cells || H5Aread(attribute, type, cells) < 0)
        return NULL;
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(list, kind == H5T_FLOAT  ? json_real(cells[i].real)
                                    : kind == H5T_ENUM ? json_boolean(cells[i].integer)
                                                       : json_integer(cells[i].integer));
    return list;
}

typedef struct {
    json_t *values;
    parnmf_error *error;
} attribute_reading;

static herr_t read_one(hid_t object, const char *name, const H5A_info_t *info, void *context) {
    (void)info;
    attribute_reading *reading = context;
    H5_SCOPED hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    H5_SCOPED hid_t type = H5Aget_type(attribute);
    H5_SCOPED hid_t space = H5Aget_space(attribute);
    H5T_class_t kind = H5Tget_class(type);
    if (kind != H5T_STRING && kind != H5T_FLOAT && kind != H5T_INTEGER && kind != H5T_ENUM)
        return kind == H5T_NO_CLASS ? -1 : 0;
    int64_t count = H5Sget_simple_extent_npoints(space);
    json_auto_t *list = kind == H5T_STRING ? read_strings(attribute, type, count, reading->error)
                                           : read_numbers(attribute, kind, count, reading->error);
    bool scalar = H5Sget_simple_extent_type(space) == H5S_SCALAR;
    json_object_set(reading->values, name, scalar ? json_array_get(list, 0) : list);
    return list ? 0 : -1;
}

json_t *h5_read_attributes(const h5_file *file, const char *object, parnmf_error *error) {
    if (failed(error))
        return NULL;
    H5_LOCK;
    attribute_reading reading = {json_object(), error};
    if (reading.values && H5Aiterate_by_name(file->id, object, H5_INDEX_NAME, H5_ITER_INC, NULL,
                                             read_one, &reading, H5P_DEFAULT) >= 0)
        return reading.values;
    h5_fail(file, "read the attributes of", object, error);
    json_decref(reading.values);
    return NULL;
}
