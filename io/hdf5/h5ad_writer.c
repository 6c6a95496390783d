#include "io/hdf5/h5ad_writer.h"

#include "comm/collective.h"
#include "io/hdf5/h5.h"
#include "io/reading/prepare.h"

#include <stdio.h>
#include <string.h>

enum { PATH_SIZE = 256 };

static const char *const frame_names[] = {[H5AD_OBS] = "obs", [H5AD_VAR] = "var"};

struct h5ad_writer {
    h5_file file;
    h5_array offsets, columns, values;
    range rows_left, entries_left; /* of X, that this rank has yet to write */
    int64_t lengths[2];            /* of each axis */
    const char *var_columns[2];    /* those of the weights and the IDs, or NULL */
    h5_array array;                /* the one begun last: names, or an array in /obsm or /varm */
};

static hid_t real_type(parnmf_precision precision) {
    return precision == PARNMF_SINGLE ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
}

static bool set_attribute(const h5ad_writer *writer, const char *object, const char *name,
                          json_t *value, parnmf_error *error) {
    return h5_write_attributes(&writer->file, object, json_pack("{s:o}", name, value), error);
}

/* anndata reads an object by the encoding that its attributes name. */
static bool set_encoding(const h5ad_writer *writer, const char *object, const char *type,
                         const char *version, parnmf_error *error) {
    json_t *encoding = json_pack("{s:s, s:s}", "encoding-type", type, "encoding-version", version);
    return h5_write_attributes(&writer->file, object, encoding, error);
}

static bool create_group(const h5ad_writer *writer, const char *name, const char *type,
                         const char *version, parnmf_error *error) {
    return h5_create_group(&writer->file, name, error) &&
           set_encoding(writer, name, type, version, error);
}

h5ad_writer *h5ad_create(const output *out, parnmf_error *error) {
    static const char *const mappings[] = {"layers", "obsm", "obsp", "uns", "varm", "varp"};
    h5ad_writer *writer = allocate_zeroed(1, sizeof *writer, error);
    if (agree(out->comm, error) &&
        h5_create(out->comm, out->temporary, out->path, &writer->file, error) &&
        set_encoding(writer, "/", "anndata", "0.1.0", error))
        set_attribute(writer, "/", H5AD_VERSION_ATTRIBUTE, json_integer(MATRIX_FILE_VERSION),
                      error);
    for (int i = 0; i < LENGTH_OF(mappings) && !failed(error); i++)
        create_group(writer, mappings[i], "dict", "0.1.0", error);
    if (failed(error))
        h5ad_writer_free(&writer);
    return writer;
}

bool h5ad_begin_matrix(h5ad_writer *writer, int64_t rows, int64_t cols, int64_t entries,
                       parnmf_precision precision, parnmf_error *error) {
    create_group(writer, "X", "csr_matrix", "0.1.0", error);
    const h5_file *file = &writer->file;
    writer->rows_left = (range){sum_below(file->comm, rows), rows};
    writer->entries_left = (range){sum_below(file->comm, entries), entries};
    rows = all_reduce_int64(file->comm, rows, MPI_SUM);
    entries = all_reduce_int64(file->comm, entries, MPI_SUM);
    hid_t index = cols <= INT32_MAX ? H5T_NATIVE_INT32 : H5T_NATIVE_INT64;
    /* Old versions of anndata cannot index a matrix whose two types of integer differ. */
    hid_t offset = entries <= INT32_MAX ? index : H5T_NATIVE_INT64;
    hid_t real = real_type(precision);
    json_t *shape = json_pack("[I, I]", (json_int_t)rows, (json_int_t)cols);
    set_attribute(writer, "X", "shape", shape, error);
    h5_array_create(file, "X/indptr", offset, rows + 1, H5_VECTOR, &writer->offsets, error);
    h5_array_create(file, "X/indices", index, entries, H5_VECTOR, &writer->columns, error);
    h5_array_create(file, "X/data", real, entries, H5_VECTOR, &writer->values, error);
    if (comm_rank(file->comm) == 0)
        h5_write_rows(&writer->offsets, (range){0, 1}, H5T_NATIVE_INT64, &(int64_t){0}, error);
    return agree(file->comm, error);
}

static range take(range *left, int64_t count) {
    range taken = {left->first, count};
    *left = (range){left->first + count, left->count - count};
    return taken;
}

bool h5ad_write_rows(h5ad_writer *writer, const csr *rows, parnmf_error *error) {
    if (rows->rows == 0)
        return !failed(error);
    range taken = take(&writer->rows_left, rows->rows);
    range entries = take(&writer->entries_left, csr_entries(rows));
    SCOPED int64_t *ends = allocate(taken.count, sizeof *ends, error);
    if (!ends)
        return false;
    for (int64_t row = 0; row < taken.count; row++)
        ends[row] = entries.first + rows->offsets[row + 1];
    h5_write_rows(&writer->offsets, (range){taken.first + 1, taken.count}, H5T_NATIVE_INT64, ends,
                  error);
    h5_write_rows(&writer->columns, entries, rows->columns32 ? H5T_NATIVE_INT32 : H5T_NATIVE_INT64,
                  rows->columns32 ? (void *)rows->columns32 : rows->columns64, error);
    return h5_write_rows(&writer->values, entries, real_type(csr_precision(rows)),
                         rows->values32 ? (void *)rows->values32 : rows->values64, error);
}

static bool begin_frame(h5ad_writer *writer, h5ad_axis axis, int64_t count, name_lengths own,
                        bool numbered, parnmf_error *error) {
    const char *frame = frame_names[axis], *path = axis == H5AD_OBS ? "obs/_index" : "var/_index";
    writer->lengths[axis] = count;
    h5_array_close(&writer->array);
    return create_group(writer, frame, "dataframe", "0.2.0", error) &&
           set_attribute(writer, frame, "_index", json_string("_index"), error) &&
           set_attribute(writer, frame, H5AD_NUMBERED_ATTRIBUTE, json_boolean(numbered), error) &&
           h5_create_names(&writer->file, path, count, own, &writer->array, error) &&
           set_encoding(writer, path, "string-array", "0.2.0", error);
}

bool h5ad_begin_names(h5ad_writer *writer, h5ad_axis axis, int64_t count, name_lengths own,
                      parnmf_error *error) {
    return begin_frame(writer, axis, count, own, false, error);
}

bool h5ad_write_name_run(h5ad_writer *writer, int64_t first, const name_list *names,
                         parnmf_error *error) {
    return h5_write_name_run(&writer->array, (range){first, names->count}, names, 0, error);
}

bool h5ad_write_names(h5ad_writer *writer, h5ad_axis axis, int64_t count, const name_list *names,
                      parnmf_error *error) {
    MPI_Comm comm = writer->file.comm;
    int64_t own = names ? names->count : 0;
    bool numbered = all_reduce_int64(comm, own, MPI_SUM) == 0;
    name_lengths lengths = names ? names_lengths(names) : (name_lengths){0};
    if (numbered)
        lengths.longest = snprintf(NULL, 0, "%lld", (long long)max64(count - 1, 0));
    range run = numbered ? even_share(count, comm_size(comm), comm_rank(comm))
                         : (range){sum_below(comm, own), own};
    if (begin_frame(writer, axis, count, lengths, numbered, error))
        h5_write_name_run(&writer->array, run, numbered ? NULL : names, numbered ? run.first : 0,
                          error);
    return agree(comm, error);
}

bool h5ad_begin_array(h5ad_writer *writer, h5ad_axis axis, const char *name, int64_t width,
                      parnmf_precision precision, parnmf_error *error) {
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%sm/%s", frame_names[axis], name);
    h5_array_close(&writer->array);
    return h5_array_create(&writer->file, path, real_type(precision), writer->lengths[axis], width,
                           &writer->array, error) &&
           set_encoding(writer, path, "array", "0.2.0", error);
}

bool h5ad_write_array_rows(h5ad_writer *writer, range rows, const double *values,
                           parnmf_error *error) {
    return h5_write_rows(&writer->array, rows, H5T_NATIVE_DOUBLE, values, error);
}

bool h5ad_write_note(h5ad_writer *writer, const char *name, const char *text, parnmf_error *error) {
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "uns/%s", name);
    return h5_write_text(&writer->file, path, text, error) &&
           set_encoding(writer, path, "string", "0.2.0", error);
}

/* These two write a column of a data frame, which every rank has whole. */
static bool write_numbers(const h5ad_writer *writer, const char *frame, const char *column,
                          int64_t count, const double *values, parnmf_error *error) {
    char path[2 * PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", frame, column);
    return h5_write_whole(&writer->file, path, H5T_NATIVE_DOUBLE, count, H5_VECTOR, values,
                          error) &&
           set_encoding(writer, path, "array", "0.2.0", error);
}

static bool write_strings(const h5ad_writer *writer, const char *frame, const char *column,
                          const name_list *strings, parnmf_error *error) {
    char path[2 * PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", frame, column);
    return h5_write_shared_names(&writer->file, path, strings, error) &&
           set_encoding(writer, path, "string-array", "0.2.0", error);
}

bool h5ad_write_list(h5ad_writer *writer, const char *name, const name_list *strings,
                     parnmf_error *error) {
    return write_strings(writer, "uns", name, strings, error);
}

bool h5ad_write_topic_table(h5ad_writer *writer, const char *name, const name_list *names, int k,
                            const double *values, parnmf_error *error) {
    char frame[PATH_SIZE], title[32];
    snprintf(frame, sizeof frame, "uns/%s", name);
    SCOPED double *column = allocate(names->count, sizeof *column, error);
    json_auto_t *titles = json_array();
    if (!create_group(writer, frame, "dataframe", "0.2.0", error))
        return false;
    for (int c = 0; c < k && !failed(error); c++) {
        for (int64_t i = 0; i < names->count; i++)
            column[i] = values[i * k + c];
        snprintf(title, sizeof title, "topic_%d", c + 1);
        json_array_append_new(titles, json_string(title));
        write_numbers(writer, frame, title, names->count, column, error);
    }
    return write_strings(writer, frame, "_index", names, error) &&
           set_attribute(writer, frame, "_index", json_string("_index"), error) &&
           set_attribute(writer, frame, "column-order", json_incref(titles), error);
}

bool h5ad_write_recipe(h5ad_writer *writer, const json_t *recipe, const double *column_weights,
                       const name_list *ids, parnmf_error *error) {
    const char *weights = has_unit_variance(recipe) ? H5AD_SCALE_COLUMN : H5AD_IDF_COLUMN;
    if (recipe)
        set_attribute(writer, "X", H5AD_RECIPE_ATTRIBUTE, json_deep_copy(recipe), error);
    if (column_weights &&
        write_numbers(writer, "var", weights, writer->lengths[H5AD_VAR], column_weights, error))
        writer->var_columns[0] = weights;
    if (ids->count > 0 && write_strings(writer, "var", H5AD_IDS_COLUMN, ids, error))
        writer->var_columns[1] = H5AD_IDS_COLUMN;
    return agree(writer->file.comm, error);
}

static void close_arrays(h5ad_writer *writer) {
    h5_array_close(&writer->offsets);
    h5_array_close(&writer->columns);
    h5_array_close(&writer->values);
    h5_array_close(&writer->array);
}

bool h5ad_finish(h5ad_writer *writer, parnmf_error *error) {
    if (writer->rows_left.count != 0 || writer->entries_left.count != 0)
        record_failure(error, PARNMF_IO_ERROR, "%s: the rows written are not those counted",
                       writer->file.path);
    set_attribute(writer, "obs", "column-order", json_array(), error);
    set_attribute(writer, "var", "column-order",
                  json_pack("[s* s*]", writer->var_columns[0], writer->var_columns[1]), error);
    close_arrays(writer);
    return h5_finish(&writer->file, error);
}

void h5ad_writer_free(h5ad_writer **writer) {
    if (!*writer)
        return;
    close_arrays(*writer);
    h5_close(&(*writer)->file);
    release(writer);
}
