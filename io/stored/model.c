#include "io/stored/model.h"

#include "base/learnt_sums.h"
#include "comm/collective.h"
#include "io/stored/stability_figures.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

static const char *const name_arrays[] = {[PARNMF_W] = "row_names", [PARNMF_H] = "column_names"};
static const char *const penalty_arrays[] = {"row_penalty/linear", "row_penalty/quadratic",
                                             "row_penalty/prior"};

/* The real-valued columns of the history. */
static const struct {
    const char *name;
    size_t offset;
} history_columns[] = {{"history/seconds", offsetof(parnmf_progress, seconds)},
                       {"history/loss", offsetof(parnmf_progress, loss)},
                       {"history/relative_error", offsetof(parnmf_progress, relative_error)}};

/* A row of W sums to about as much as its row of X. */
parnmf_precision model_precision(double largest, int64_t cols, parnmf_precision asked) {
    bool too_large = 8 * largest * (double)cols > (double)FLT_MAX;
    bool too_small = largest > 0 && largest < (double)(FLT_MIN / FLT_EPSILON);
    return too_large || too_small ? PARNMF_DOUBLE : asked;
}

static bool write_vector(const h5_file *file, const char *name, const double *values, int64_t count,
                         parnmf_error *error) {
    return !values ||
           h5_write_whole(file, name, H5T_NATIVE_DOUBLE, count, H5_VECTOR, values, error);
}

static bool write_list(const h5_file *file, const char *name, const name_list *list,
                       parnmf_error *error) {
    return list->count == 0 || h5_write_shared_names(file, name, list, error);
}

static bool write_markers(const h5_file *file, const marker_table *markers, int k,
                          parnmf_error *error) {
    return !markers->scores || (write_list(file, "markers/genes", &markers->genes, error) &&
                                h5_write_whole(file, "markers/scores", H5T_NATIVE_DOUBLE,
                                               markers->genes.count, k, markers->scores, error));
}

static bool write_history(const h5_file *file, const parnmf_progress *history, int count,
                          parnmf_error *error) {
    SCOPED int *iterations = allocate(count, sizeof *iterations, error);
    SCOPED double *column = allocate(count, sizeof *column, error);
    if (!agree(file->comm, error))
        return false;
    for (int i = 0; i < count; i++)
        iterations[i] = history[i].iteration;
    h5_write_whole(file, "history/iteration", H5T_NATIVE_INT, count, H5_VECTOR, iterations, error);
    for (int c = 0; c < LENGTH_OF(history_columns); c++) {
        for (int i = 0; i < count; i++)
            memcpy(&column[i], (const char *)&history[i] + history_columns[c].offset,
                   sizeof *column);
        write_vector(file, history_columns[c].name, column, count, error);
    }
    return !failed(error);
}

json_t *model_attributes(const model_contents *contents, json_t *more) {
    const dataset *data = contents->data;
    json_t *all =
        json_pack("{ss sI sI si ss sO*}", "parnmf_version", parnmf_version(), "rows",
                  (json_int_t)data->block.rows, "cols", (json_int_t)data->block.cols, "k",
                  contents->k, "loss_function", loss_names[contents->loss], "recipe", data->recipe);
    if (data->emptied_rows > 0)
        json_object_set_new(all, "emptied_rows", json_integer(data->emptied_rows));
    if (more && json_object_update_missing(all, more) != 0) {
        json_decref(all);
        return NULL;
    }
    return header_with(contents->kind, all);
}

static bool write_components(const h5_file *file, const model_contents *contents,
                             parnmf_error *error) {
    const dataset *data = contents->data;
    stored_factor h = {"H", true, contents->precision};
    int k = contents->k;
    parnmf_parts parts = parts_with_penalty(k, contents->loss, (parnmf_slab){0}, contents->penalty);
    return factor_write(file, h, contents->h, contents->checksum, error) &&
           write_list(file, name_arrays[PARNMF_H], &data->column_names, error) &&
           write_list(file, "column_ids", &data->column_ids, error) &&
           write_markers(file, &contents->markers, contents->k, error) &&
           write_vector(file, "column_weights", data->column_weights, data->block.cols, error) &&
           write_vector(file, penalty_arrays[0], parts.linear, k, error) &&
           write_vector(file, penalty_arrays[1], parts.quadratic, k, error) &&
           write_vector(file, penalty_arrays[2], parts.prior, prior_size(k), error) &&
           write_vector(file, "sums", contents->learnt, learnt_size(k), error) &&
           (!contents->stability || write_component_stability(file, "stability", contents->k,
                                                              contents->stability, error)) &&
           write_history(file, contents->history, contents->history_count, error);
}

bool model_write(const h5_file *file, const model_contents *contents, json_t *attributes,
                 parnmf_error *error) {
    const dataset *data = contents->data;
    stored_factor w = {"W", false, contents->precision};
    return h5_write_attributes(file, "/", model_attributes(contents, attributes), error) &&
           factor_write(file, w, contents->w, contents->checksum, error) &&
           (!data->has_row_names ||
            h5_write_names(file, name_arrays[PARNMF_W], &data->row_names, error)) &&
           (contents->kind == STORED_WEIGHTS || write_components(file, contents, error));
}

bool model_save(const output *out, const model_contents *contents, json_t *attributes,
                parnmf_error *error) {
    SCOPED_BY(h5_close) h5_file file = {0};
    return h5_create(out->comm, out->temporary, out->path, &file, error) &&
           model_write(&file, contents, attributes, error) && h5_finish(&file, error) &&
           output_commit(out, error);
}

static bool read_header(MPI_Comm comm, const char *path, model_file *model, parnmf_error *error) {
    *model = (model_file){0};
    h5_open(comm, path, &model->file, error);
    model->attributes = header_read(&model->file, error);
    if (failed(error))
        return false;
    model->kind = kind_in_header(model->attributes);
    model->loss = (parnmf_loss)max64(0, choice_of(model->attributes, "loss_function", loss_names));
    for (int which = 0; which < LENGTH_OF(name_arrays); which++)
        if (h5_exists(&model->file, name_arrays[which]))
            h5_array_open(&model->file, name_arrays[which], &model->names[which], error);
    return !failed(error);
}

static bool open_factors(model_file *model, parnmf_error *error) {
    const char *path = model->file.path;
    if (model->kind == STORED_WEIGHTS)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s holds the weights of new rows, and no components; name the model instead",
                    path);
    if (model->kind == STORED_SWEEP)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s is a sweep, not a model; 'parnmf consensus' makes a model of it, and "
                    "'parnmf report' shows it",
                    path);
    if (!h5_exists(&model->file, "W") || !h5_exists(&model->file, "H"))
        return fail(error, PARNMF_BAD_INPUT, "%s is not a model: it lacks /W or /H", path);
    if (!h5_array_open(&model->file, "W", &model->w, error) ||
        !h5_array_open(&model->file, "H", &model->h, error))
        return false;
    if (model->w.cols != model->h.rows || model->h.rows < 1 || model->h.rows > PARNMF_MAX_K)
        return fail(
            error, PARNMF_BAD_INPUT,
            "%s is not a model: /W has %lld components and /H has %lld (1 to %d are allowed)", path,
            (long long)model->w.cols, (long long)model->h.rows, PARNMF_MAX_K);
    model->rows = model->w.rows;
    model->cols = model->h.cols;
    model->k = (int)model->h.rows;
    return true;
}

bool model_open(MPI_Comm comm, const char *path, model_file *model, parnmf_error *error) {
    if (read_header(comm, path, model, error))
        open_factors(model, error);
    return agree(comm, error);
}

static void open_weights(model_file *model, parnmf_error *error) {
    if (h5_array_open(&model->file, "W", &model->w, error) &&
        (model->w.cols < 1 || model->w.cols > PARNMF_MAX_K))
        record_failure(error, PARNMF_BAD_INPUT, "%s is damaged: /W has %lld components",
                       model->file.path, (long long)model->w.cols);
    model->rows = model->w.rows;
    model->k = (int)model->w.cols;
}

bool model_open_any(MPI_Comm comm, const char *path, model_file *model, parnmf_error *error) {
    if (read_header(comm, path, model, error) && model->kind == STORED_WEIGHTS)
        open_weights(model, error);
    else if (!failed(error))
        open_factors(model, error);
    return agree(comm, error);
}

void model_close(model_file *model) {
    h5_array_close(&model->w);
    h5_array_close(&model->h);
    h5_array_close(&model->names[PARNMF_W]);
    h5_array_close(&model->names[PARNMF_H]);
    h5_close(&model->file);
    json_decref(model->attributes);
    model->attributes = NULL;
}

json_t *model_description(json_t *attributes, bool has_row_names, bool has_column_names) {
    json_t *description = json_copy(attributes);
    json_object_del(description, "recipe");
    json_object_del(description, "job");
    json_object_set_new(description, name_arrays[PARNMF_W], json_boolean(has_row_names));
    json_object_set_new(description, name_arrays[PARNMF_H], json_boolean(has_column_names));
    return description;
}

json_t *model_file_description(const model_file *model) {
    return model_description(model->attributes, model->names[PARNMF_W].file,
                             model->names[PARNMF_H].file);
}

json_t *model_describe(MPI_Comm comm, const char *path, parnmf_error *error) {
    SCOPED_BY(model_close) model_file model = {0};
    read_header(comm, path, &model, error);
    return agree(comm, error) ? model_file_description(&model) : NULL;
}

bool model_read_factor(const model_file *model, parnmf_factor which, range rows, double *values,
                       parnmf_error *error) {
    bool is_h = which == PARNMF_H;
    const h5_array *array = is_h ? &model->h : &model->w;
    return factor_read_rows(array, is_h, rows, values, error) &&
           factor_check_rows(array, is_h, rows, values, error);
}

bool model_read_names(const model_file *model, parnmf_factor which, range rows, name_list *names,
                      parnmf_error *error) {
    const h5_array *array = &model->names[which];
    return array->file ? h5_read_names(array, rows, names, error) : !failed(error);
}

static void read_history_column(const h5_file *file, int c, parnmf_progress *history, int count,
                                parnmf_error *error) {
    const char *name = history_columns[c].name;
    SCOPED double *column =
        h5_exists(file, name) ? h5_read_whole(file, name, H5T_NATIVE_DOUBLE, count, error) : NULL;
    for (int i = 0; i < count; i++)
        memcpy((char *)&history[i] + history_columns[c].offset,
               &(double){column ? column[i] : (double)NAN}, sizeof *column);
}

parnmf_progress *model_read_history(const model_file *model, int *count, parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array array = {0};
    if (h5_exists(&model->file, "history/iteration"))
        h5_array_open(&model->file, "history/iteration", &array, error);
    *count = (int)min64(array.rows, INT_MAX);
    SCOPED int *iterations = allocate(*count, sizeof *iterations, error);
    parnmf_progress *history = allocate(*count, sizeof *history, error);
    if (h5_read_block(&array, (range){0, *count}, (range){0, 1}, H5T_NATIVE_INT, iterations, error))
        for (int i = 0; i < *count; i++)
            history[i].iteration = iterations[i];
    for (int c = 0; c < LENGTH_OF(history_columns) && !failed(error); c++)
        read_history_column(&model->file, c, history, *count, error);
    if (failed(error))
        release(&history);
    return history;
}

double *model_read_penalty(const model_file *model, parnmf_error *error) {
    int64_t k = model->k, sizes[] = {k, k, prior_size(model->k)};
    double *penalty = allocate_zeroed(penalty_size(model->k), sizeof *penalty, error);
    for (int i = 0; penalty && i < LENGTH_OF(penalty_arrays); i++)
        if (h5_exists(&model->file, penalty_arrays[i]))
            h5_read_numbers(&model->file, penalty_arrays[i], sizes[i], penalty + i * k, error);
    return penalty;
}

double *model_read_learnt(const model_file *model, parnmf_error *error) {
    return h5_exists(&model->file, "sums") ? h5_read_whole(&model->file, "sums", H5T_NATIVE_DOUBLE,
                                                           learnt_size(model->k), error)
                                           : NULL;
}

component_stability *model_read_stability(const model_file *model, parnmf_error *error) {
    if (!h5_exists(&model->file, "stability"))
        return NULL;
    component_stability *components = allocate(model->k, sizeof *components, error);
    if (components &&
        !read_component_stability(&model->file, "stability", model->k, components, error))
        release(&components);
    return components;
}

/* A list that the file lacks stays empty. */
bool model_read_markers(const model_file *model, marker_table *markers, parnmf_error *error) {
    if (h5_read_list(&model->file, "markers/genes", &markers->genes, error) &&
        markers->genes.count > 0)
        markers->scores = h5_read_whole(&model->file, "markers/scores", H5T_NATIVE_DOUBLE,
                                        markers->genes.count * model->k, error);
    return !failed(error);
}

void marker_table_free(marker_table *markers) {
    names_free(&markers->genes);
    release(&markers->scores);
}

bool model_read_training(const model_file *model, dataset *trained, parnmf_error *error) {
    int64_t cols = model->kind == STORED_WEIGHTS
                       ? json_integer_value(json_object_get(model->attributes, "cols"))
                       : model->cols;
    *trained = (dataset){.block = {.rows = model->rows, .cols = cols}};
    const char *recipe = json_string_value(json_object_get(model->attributes, "recipe"));
    trained->recipe = json_loads(recipe ? recipe : "{}", 0, NULL);
    if (!trained->recipe)
        return fail(error, PARNMF_BAD_INPUT, "%s is damaged: its recipe is not JSON",
                    model->file.path);
    if (h5_exists(&model->file, "column_weights"))
        trained->column_weights =
            h5_read_whole(&model->file, "column_weights", H5T_NATIVE_DOUBLE, model->cols, error);
    if (h5_read_list(&model->file, "column_ids", &trained->column_ids, error) &&
        trained->column_ids.count > 0 && trained->column_ids.count != model->cols)
        return fail(error, PARNMF_BAD_INPUT, "%s is damaged: /column_ids does not match /H",
                    model->file.path);
    return model_read_names(model, PARNMF_H, (range){0, model->cols}, &trained->column_names,
                            error);
}

json_t *model_read_job(MPI_Comm comm, const char *path, parnmf_error *error) {
    SCOPED_BY(model_close) model_file model = {0};
    if (!model_open(comm, path, &model, error))
        return NULL;
    json_auto_t *job = job_of(model.attributes);
    if (!job)
        record_failure(error, PARNMF_BAD_INPUT, "%s does not say which fit it is of", path);
    return agree(comm, error) ? json_incref(job) : NULL;
}
