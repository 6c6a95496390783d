#include "io/hdf5/h5ad_column.h"

#include "io/hdf5/h5_matrix.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* From version 0.13, strings are a group with `values`, as columns with a mask are. */
static bool open_values(const h5_file *file, const char *path, h5_array *array,
                        parnmf_error *error) {
    return h5_open_stored(file, path, h5_is_group(file, path) ? "values" : NULL, array, error);
}

/* Version 0.7 keeps the categories apart from their column. */
bool h5ad_column_open(const h5_file *file, const char *frame, const char *name, h5ad_column *column,
                      parnmf_error *error) {
    SCOPED char *path = format_text(error, "%s/%s", frame, name);
    SCOPED char *mask = format_text(error, "%s/%s/mask", frame, name);
    SCOPED char *list = format_text(error, "%s/%s/categories", frame, name);
    SCOPED char *old_list = format_text(error, "%s/__categories/%s", frame, name);
    if (failed(error))
        return false;
    if (h5_exists(file, list) || h5_exists(file, old_list))
        return open_values(file, h5_exists(file, list) ? list : old_list, &column->categories,
                           error) &&
               h5_open_stored(file, path, h5_is_group(file, path) ? "codes" : NULL, &column->cells,
                              error);
    return open_values(file, path, &column->cells, error) &&
           (!h5_exists(file, mask) || h5_open_stored(file, mask, NULL, &column->mask, error));
}

void h5ad_column_close(h5ad_column *column) {
    h5_array_close(&column->cells);
    h5_array_close(&column->categories);
    h5_array_close(&column->mask);
}

static double *read_numbers(const h5_array *array, range rows, parnmf_error *error) {
    double *numbers = allocate(rows.count, sizeof *numbers, error);
    h5_read_block(array, rows, (range){0, 1}, H5T_NATIVE_DOUBLE, numbers, error);
    return numbers;
}

/* h5py stores a boolean as an enumeration. */
static bool read_as_text(const h5_array *array, range rows, name_list *texts, parnmf_error *error) {
    if (array->kind == H5T_STRING)
        return h5_read_names(array, rows, texts, error);
    bool single = array->kind == H5T_FLOAT && array->element_size <= sizeof(float);
    SCOPED double *numbers = read_numbers(array, rows, error);
    for (int64_t i = 0; i < rows.count && !failed(error); i++) {
        char digits[32] = "";
        if (isfinite(numbers[i]))
            snprintf(digits, sizeof digits, "%.*g", single ? 7 : 15, numbers[i]);
        const char *text = array->kind != H5T_ENUM ? digits : numbers[i] > 0 ? "True" : "False";
        names_append(texts, text, strlen(text), error);
    }
    return !failed(error);
}

bool h5ad_column_read(const h5ad_column *column, range rows, name_list *values,
                      parnmf_error *error) {
    bool coded = column->categories.file;
    if (!coded && !column->mask.file)
        return read_as_text(&column->cells, rows, values, error);
    SCOPED_BY(names_free) name_list texts = {0};
    read_as_text(coded ? &column->categories : &column->cells,
                 coded ? (range){0, column->categories.rows} : rows, &texts, error);
    SCOPED double *marks = read_numbers(coded ? &column->cells : &column->mask, rows, error);
    for (int64_t i = 0; i < rows.count && !failed(error); i++) {
        bool present = coded ? marks[i] >= 0 && marks[i] < (double)texts.count : marks[i] == 0;
        const char *text = present ? names_get(&texts, coded ? (int64_t)marks[i] : i) : "";
        names_append(values, text, strlen(text), error);
    }
    return !failed(error);
}
