/* AnnData, from version 0.6 on, which is also parnmf's own matrix file. */
#include "io/hdf5/h5_matrix.h"

#include "io/hdf5/h5ad_column.h"
#include "io/hdf5/h5ad_writer.h"
#include "io/reading/keys.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SAMPLE_VALUES = 1 << 17, PATH_SIZE = 1100 };

static bool looks_like_anndata(const h5_file *file) {
    return h5_exists(file, "X") || (h5_exists(file, "obs") && h5_exists(file, "var"));
}

static bool recognizes(const file_head *head) {
    return has_extension(head, " h5ad ") || h5_head_matches(head, looks_like_anndata);
}

/* Where a matrix and its columns' names are. */
typedef struct {
    char matrix[PATH_SIZE];
    const char *var;
} layer_place;

/* False if the file has no such layer. NULL and "X" stand for X. */
static bool find_layer(const h5_file *file, const char *name, layer_place *place) {
    static const char *const raw_places[][2] = {{"raw/X", "raw/var"}, {"raw.X", "raw.var"}};
    *place = (layer_place){"X", "var"};
    if (!name)
        return h5_exists(file, "X");
    snprintf(place->matrix, PATH_SIZE, "layers/%s", name);
    if (*name && !strchr(name, '/') && h5_exists(file, place->matrix))
        return true;
    for (int i = 0; i < LENGTH_OF(raw_places) && strcmp(name, "raw") == 0; i++)
        if (h5_exists(file, raw_places[i][0])) {
            snprintf(place->matrix, PATH_SIZE, "%s", raw_places[i][0]);
            place->var = raw_places[i][1];
            return true;
        }
    return strcmp(name, "X") == 0 && find_layer(file, NULL, place);
}

/* What --layer takes, other than X. */
static bool list_layers(const h5_file *file, name_list *layers, parnmf_error *error) {
    if (h5_is_group(file, "layers"))
        h5_list(file, "layers", layers, error);
    if (h5_exists(file, "raw/X") || h5_exists(file, "raw.X"))
        names_append(layers, "raw", strlen("raw"), error);
    return !failed(error);
}

static bool refuse_layer(const shard *s, const name_list *layers, parnmf_error *error) {
    name_listing choices = names_listed(layers);
    const char *wanted = s->options->layer;
    if (s->options->inherited_layer)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s has no layer '%s', which the model was fitted on; if its X holds the same "
                    "kind of values, add `layer=X`%s%s",
                    s->path, wanted, layers->count ? ", or name one of: " : "", choices.text);
    return fail(error, PARNMF_BAD_INPUT, "%s has no %s%s%s; %s%s", s->path,
                wanted ? "layer '" : "X", wanted ? wanted : "", wanted ? "'" : "",
                layers->count ? "`layer` takes one of: " : "it has no layers", choices.text);
}

typedef enum { UNSUITED, NON_NEGATIVE, COUNTS } layer_content;

/* Judges a layer by its first values. */
static layer_content sample_layer(const h5_file *file, const char *name) {
    parnmf_error error = {0};
    layer_place place;
    SCOPED_BY(h5_array_close) h5_array array = {0};
    if (!find_layer(file, name, &place) ||
        !h5_open_stored(file, place.matrix, h5_is_group(file, place.matrix) ? "data" : NULL, &array,
                        &error))
        return UNSUITED;
    int64_t cols = min64(array.cols, SAMPLE_VALUES);
    int64_t rows = min64(array.rows, SAMPLE_VALUES / max64(cols, 1));
    SCOPED double *values = allocate(rows * cols, sizeof *values, &error);
    if (!h5_read_block(&array, (range){0, rows}, (range){0, cols}, H5T_NATIVE_DOUBLE, values,
                       &error))
        return UNSUITED;
    bool whole = true;
    for (int64_t i = 0; i < rows * cols; i++) {
        if (!(values[i] >= 0))
            return UNSUITED;
        whole &= values[i] == floor(values[i]);
    }
    return whole ? COUNTS : NON_NEGATIVE;
}

/* After negative values were refused: adds to the message the layer that looks best. */
static void suggest_layer(const h5_file *file, const char *scaled, const name_list *layers,
                          parnmf_error *error) {
    layer_content best = UNSUITED;
    const char *suggestion = NULL;
    for (int64_t i = 0; i <= layers->count; i++) {
        const char *name = i < layers->count ? names_get(layers, i) : "X";
        bool refused = strcmp(name, scaled) == 0;
        layer_content content = refused ? UNSUITED : sample_layer(file, name);
        if (content > best) {
            best = content;
            suggestion = name;
        }
    }
    size_t used = strlen(error->message);
    if (suggestion)
        snprintf(error->message + used, sizeof error->message - used,
                 "; %s seems scaled, but `layer=%s` holds %s", scaled, suggestion,
                 best == COUNTS ? "counts" : "non-negative values");
}

static const json_t *attribute(const json_t *attributes, const char *name, const char *old_name) {
    const json_t *value = json_object_get(attributes, name);
    return value ? value : json_object_get(attributes, old_name);
}

typedef struct {
    bool dense, by_column;
    h5_array array; /* if dense */
} matrix_layout;

static void layout_close(matrix_layout *layout) {
    h5_array_close(&layout->array);
}

static bool describe_sparse(shard *s, const json_t *attributes, const char *group,
                            matrix_layout *layout, parnmf_error *error) {
    const char *encoding =
        json_string_value(attribute(attributes, "encoding-type", "h5sparse_format"));
    if (!encoding || (strncmp(encoding, "csr", 3) != 0 && strncmp(encoding, "csc", 3) != 0))
        return fail(error, PARNMF_BAD_INPUT, "%s: %s is neither a CSR nor a CSC matrix", s->path,
                    group);
    layout->by_column = strncmp(encoding, "csc", 3) == 0;
    json_int_t rows = -1, cols = -1;
    json_t *shape = (json_t *)attribute(attributes, "shape", "h5sparse_shape");
    if (json_unpack(shape, "[II!]", &rows, &cols) != 0 || rows < 0 || cols < 0)
        return fail(error, PARNMF_BAD_INPUT, "%s: %s has no valid shape", s->path, group);
    s->rows = rows;
    s->cols = cols;
    return true;
}

static bool describe_dense(shard *s, const h5_file *file, const char *name, matrix_layout *layout,
                           parnmf_error *error) {
    layout->dense = true;
    if (!h5_open_stored(file, name, NULL, &layout->array, error))
        return false;
    s->rows = layout->array.rows;
    s->cols = layout->array.cols;
    return layout->array.dimensions == 2 ||
           fail(error, PARNMF_BAD_INPUT, "%s: %s is not a matrix", s->path, name);
}

/* Reads a column of a data frame, if it holds strings. */
static bool read_column(shard *s, const h5_file *file, const char *frame, const char *name,
                        name_list *names, parnmf_error *error) {
    SCOPED_BY(h5ad_column_close) h5ad_column column = {0};
    range part = {0, 0};
    return h5ad_column_open(file, frame, name, &column, error) &&
           (!h5ad_column_has_strings(&column) ||
            (h5_axis_share(s, &column.cells, names, &part, error) &&
             h5ad_column_read(&column, part, names, error)));
}

static bool read_field(shard *s, const h5_file *file, const char *field, name_list *values,
                       parnmf_error *error) {
    SCOPED_BY(names_free) name_list columns = {0};
    if (h5_is_group(file, "obs"))
        h5_list(file, "obs", &columns, error);
    bool found = false;
    for (int64_t i = 0; i < columns.count; i++)
        found |= strcmp(names_get(&columns, i), field) == 0;
    if (!found)
        return fail(error, PARNMF_BAD_INPUT, "%s: obs has no column '%s'%s%s", s->path, field,
                    columns.count ? "; `group_by` takes one of: " : "",
                    names_listed(&columns).text);
    SCOPED_BY(h5ad_column_close) h5ad_column column = {0};
    range part = {0, 0};
    return h5ad_column_open(file, "obs", field, &column, error) &&
           h5_axis_share(s, &column.cells, &s->row_names, &part, error) &&
           h5ad_column_read(&column, part, values, error);
}

/* Adds the columns of obs that the options ask for to the rows' names. */
static bool read_fields(shard *s, const h5_file *file, parnmf_error *error) {
    const detail_options *wanted = &s->options->details;
    int64_t fields = wanted->field_count;
    if (fields == 0)
        return true;
    SCOPED_BY(names_free) name_list by_field = {0};
    for (int f = 0; f < fields && !failed(error); f++)
        read_field(s, file, wanted->fields[f], &by_field, error);
    int64_t rows = by_field.count / fields;
    SCOPED const char **by_row = allocate(by_field.count, sizeof *by_row, error);
    for (int64_t i = 0; i < by_field.count && !failed(error); i++)
        by_row[i] = names_get(&by_field, i % fields * rows + i / fields);
    return details_name_all(&s->row_names, wanted, by_row, rows, error);
}

/* The columns in which scanpy keeps what a 10x file says. */
static bool read_labels(shard *s, const h5_file *file, const char *frame, parnmf_error *error) {
    static const char *const columns[] = {H5AD_IDS_COLUMN, "feature_types"};
    name_list *lists[] = {&s->labels.ids, &s->labels.types};
    for (int i = 0; i < LENGTH_OF(columns) && h5_is_group(file, frame); i++) {
        SCOPED char *path = format_text(error, "%s/%s", frame, columns[i]);
        if (path && h5_exists(file, path))
            read_column(s, file, frame, columns[i], lists[i], error);
    }
    return !failed(error);
}

/* A data frame is a group whose attribute `_index` names the member that holds the names, or in
 * version 0.6 an array of records. */
static bool read_names(shard *s, const h5_file *file, const char *frame, name_list *names,
                       parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array array = {0};
    if (!h5_exists(file, frame))
        return true;
    if (!h5_is_group(file, frame))
        return h5_open_stored(file, frame, NULL, &array, error) &&
               h5_read_axis_names(s, &array, "index", names, error);
    json_auto_t *attributes = h5_read_attributes(file, frame, error);
    const char *index = json_string_value(json_object_get(attributes, "_index"));
    if (!index || json_is_true(json_object_get(attributes, H5AD_NUMBERED_ATTRIBUTE)))
        return !failed(error);
    return read_column(s, file, frame, index, names, error);
}

static bool read_recipe(shard *s, const h5_file *file, const json_t *attributes,
                        parnmf_error *error) {
    const char *text = json_string_value(json_object_get(attributes, H5AD_RECIPE_ATTRIBUTE));
    if (!text)
        return true;
    s->recipe = json_loads(text, 0, NULL);
    if (!json_is_object(s->recipe))
        return fail(error, PARNMF_BAD_INPUT, "%s: its recipe is damaged", s->path);
    bool scaled = has_unit_variance(s->recipe);
    const char *weights = scaled ? "var/" H5AD_SCALE_COLUMN : "var/" H5AD_IDF_COLUMN;
    if (!h5_exists(file, weights))
        return true;
    names_free(&s->labels.types); /* its features were chosen before they were weighted */
    s->column_weights = h5_read_whole(file, weights, H5T_NATIVE_DOUBLE, s->cols, error);
    for (int64_t j = 0; s->column_weights && j < s->cols; j++)
        if (!(s->column_weights[j] >= (scaled ? DBL_TRUE_MIN : 1) &&
              isfinite(s->column_weights[j])))
            return fail(error, PARNMF_BAD_INPUT, "%s: %s[%lld] is no %s", s->path, weights,
                        (long long)j, scaled ? "positive number" : "IDF weight");
    return !failed(error);
}

static bool check_version(const h5_file *file, parnmf_error *error) {
    json_auto_t *attributes = h5_read_attributes(file, "/", error);
    json_int_t version = json_integer_value(json_object_get(attributes, H5AD_VERSION_ATTRIBUTE));
    if (version > MATRIX_FILE_VERSION)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s: a newer parnmf wrote this matrix file, in format version %lld; this one "
                    "reads up to version %d",
                    file->path, (long long)version, MATRIX_FILE_VERSION);
    return !failed(error);
}

/* Local. Reads everything but the entries. The count of the names is checked against the shape. */
static bool read_description(shard *s, const h5_file *file, const layer_place *place,
                             matrix_layout *layout, parnmf_error *error) {
    json_auto_t *attributes = h5_read_attributes(file, place->matrix, error);
    return attributes &&
           (h5_is_group(file, place->matrix)
                ? describe_sparse(s, attributes, place->matrix, layout, error)
                : describe_dense(s, file, place->matrix, layout, error)) &&
           read_names(s, file, "obs", &s->row_names, error) && read_fields(s, file, error) &&
           read_names(s, file, place->var, &s->column_names, error) &&
           read_labels(s, file, place->var, error) && read_recipe(s, file, attributes, error);
}

/* A file from `convert` holds its layer as X, so it does not inherit the --layer of a model. */
static const char *wanted_layer(const shard *s, const h5_file *file, parnmf_error *error) {
    if (!s->options->inherited_layer)
        return s->options->layer;
    json_auto_t *attributes = h5_read_attributes(file, "/", error);
    return json_object_get(attributes, H5AD_VERSION_ATTRIBUTE) ? NULL : s->options->layer;
}

static bool read_h5ad(shard *s, parnmf_error *error) {
    SCOPED_BY(h5_close) h5_file file = {0};
    SCOPED_BY(layout_close) matrix_layout layout = {0};
    SCOPED_BY(names_free) name_list layers = {0};
    layer_place place = {0};
    if (!h5_open(s->comm, s->path, &file, error))
        return false;
    if (check_version(&file, error) && list_layers(&file, &layers, error) &&
        (find_layer(&file, wanted_layer(s, &file, error), &place) ||
         refuse_layer(s, &layers, error)))
        read_description(s, &file, &place, &layout, error);
    if (!names_all_gather(s->comm, &s->column_names, error) ||
        !feature_labels_gather(s->comm, &s->labels, error))
        return false;
    shard_show_names(s, "layers", &layers);
    if (layout.dense)
        h5_read_dense(s, &layout.array, error);
    else
        h5_read_sparse(s, &file, place.matrix, layout.by_column, error);
    if (s->refused_negative)
        suggest_layer(&file, s->options->layer ? s->options->layer : "X", &layers, error);
    return !failed(error);
}

static int64_t read_size(shard *s, parnmf_error *error) {
    SCOPED_BY(h5_close) h5_file file = {0};
    layer_place place;
    if (!h5_open(s->comm, s->path, &file, error) || !find_layer(&file, s->options->layer, &place))
        return 0;
    json_auto_t *attributes = h5_read_attributes(&file, place.matrix, error);
    bool sparse = describe_sparse(s, attributes, place.matrix, &(matrix_layout){0}, error);
    return sparse ? h5_count_entries(&file, place.matrix, error) : 0;
}

const matrix_format h5ad_format = {.name = "h5ad",
                                   .title = "AnnData",
                                   .samples = "observations (obs)",
                                   .recognizes = recognizes,
                                   .read = read_h5ad,
                                   .read_size = read_size};
