#include "workflow/matrix.h"

#include "base/clock.h"
#include "dist/layout.h"
#include "sparse/row_scan.h"
#include "sparse/unknown.h"
#include "workflow/fitting/memory_check.h"
#include "workflow/outputs.h"
#include "workflow/text_defaults.h"
#include "workflow/user_text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void parnmf_matrix_destroy(parnmf_matrix *matrix) {
    if (!matrix || --matrix->references > 0)
        return;
    dist_matrix_destroy(&matrix->layout);
    dataset_free(&matrix->data);
    json_decref(matrix->origin);
    parnmf_job_destroy(matrix->maker);
    free(matrix);
}

void matrix_release(parnmf_matrix **matrix) {
    parnmf_matrix_destroy(*matrix);
    *matrix = NULL;
}

static json_t *input_origin(const parnmf_input *input, const settings *s) {
    json_t *origin = given_reading_options(s), *paths = json_array();
    for (int i = 0; input->paths && i < input->path_count; i++)
        json_array_append_new(paths, json_string_nocheck(input->paths[i]));
    json_object_set_new(origin, "paths", paths);
    /* Its presence tells this from the origins that restate_earlier_defaults is for. */
    json_object_set_new(origin, "no_defaults", json_pack("[s]", s->no_defaults ? "yes" : "no"));
    SCOPED char *folder = get_current_dir_name();
    json_object_set_new(origin, "folder", json_pack("[o]", json_string_nocheck(folder)));
    return origin;
}

json_t *matrix_inputs_json(const parnmf_matrix *matrix) {
    const json_t *paths = json_object_get(matrix->origin, "paths");
    json_t *inputs = json_array();
    for (size_t i = 0; i < json_array_size(paths); i++)
        json_array_append_new(inputs, json_text(json_string_value(json_array_get(paths, i))));
    return inputs;
}

void protect_task_input(parnmf_job *job, const parnmf_input *input) {
    protect_input(job, input, &job->settings.input);
    if (input && input->matrix)
        protect_result(job, NULL, json_object_get(input->matrix->origin, "paths"));
}

static parnmf_matrix *borrow(parnmf_job *job, parnmf_matrix *matrix) {
    if (!check_same_ranks(job, matrix->maker))
        return NULL;
    matrix->references++;
    return matrix;
}

static parnmf_matrix *read_matrix(parnmf_job *job, const parnmf_input *input, const settings *s,
                                  input_options options, const dataset *trained) {
    options.should_stop = job_must_stop_now;
    options.stop_context = job;
    parnmf_matrix *matrix = allocate_zeroed(1, sizeof *matrix, &job->error);
    if (matrix)
        *matrix = (parnmf_matrix){job_retain(job), 1, .origin = input_origin(input, s)};
    if (job_agree(job) && input_read_like(job->comm, job->threads, input, &options, trained,
                                          &matrix->data, &matrix->matched, &job->error))
        say_notes(job, &matrix->data.notes);
    else
        matrix_release(&matrix);
    return matrix;
}

parnmf_matrix *matrix_for_fitting(parnmf_job *job, const parnmf_input *input, const settings *s,
                                  const parnmf_options *planned, memory_room room) {
    if (!check_all_or_none(job, job->comm, input->matrix, "the matrix"))
        return NULL;
    if (input->matrix)
        return borrow(job, input->matrix);
    double begun = clock_seconds();
    input_options reading = reading_for_fit(s);
    reading.room = room;
    reading.check_size = planned ? check_reading_memory : NULL;
    reading.check_context = &(planned_fit){job->comm, planned};
    parnmf_matrix *matrix = read_matrix(job, input, s, reading, NULL);
    if (!matrix)
        return NULL;
    const row_block *x = &matrix->data.block;
    SCOPED char *prepared = preparation_describe(matrix->data.recipe);
    say(job, PARNMF_NOTE, "Read %lld x %lld with %.0f %s in %.2f s%s%s", (long long)x->rows,
        (long long)x->cols, x->local.missing ? count_known(x) : (double)x->entries,
        x->local.missing ? "known cells" : "non-zeros", clock_seconds() - begun,
        prepared ? ", prepared by " : "", prepared ? prepared : "");
    if (planned && !x->source)
        advise_on_counts(job, &matrix->data);
    return matrix;
}

static bool same_bytes(const void *ours, const void *theirs, int64_t size) {
    return size == 0 || ours == theirs || (ours && theirs && !memcmp(ours, theirs, (size_t)size));
}

static bool is_prepared_like(const dataset *data, const dataset *trained) {
    const name_list *ours = &data->column_names, *theirs = &trained->column_names;
    int64_t cols = data->block.cols;
    return cols == trained->block.cols && ours->bytes == theirs->bytes &&
           same_bytes(ours->text, theirs->text, ours->bytes) &&
           same_bytes(data->column_weights, trained->column_weights,
                      cols * (int64_t)sizeof(double));
}

parnmf_matrix *matrix_like_with(parnmf_job *job, const parnmf_input *input, const dataset *trained,
                                input_options reading) {
    if (!check_all_or_none(job, job->comm, input->matrix, "the matrix"))
        return NULL;
    if (!input->matrix)
        return read_matrix(job, input, &job->settings, reading, trained);
    if (!is_prepared_like(&input->matrix->data, trained))
        record_failure(
            &job->error, PARNMF_BAD_ARGUMENT,
            "this matrix was prepared with other columns or weights than the model's; give the "
            "input that it was read from");
    input->matrix->matched = trained->block.cols;
    return borrow(job, input->matrix);
}

static bool layout_suits(const dist_matrix *layout, const parnmf_options *options) {
    return layout->precision == options->precision && layout->threads == options->threads &&
           layout->all_columns == needs_all_columns(options) &&
           (options->grid_rows == 0 || options->grid_rows == layout->grid_rows);
}

dist_matrix *matrix_layout(parnmf_job *job, parnmf_matrix *matrix, const parnmf_options *options,
                           dist_matrix **own) {
    dist_matrix **place = matrix->layout ? own : &matrix->layout;
    if (matrix->layout &&
        all_reduce_int64(job->comm, layout_suits(matrix->layout, options), MPI_MIN)) {
        matrix->layout->seconds = 0;
        return matrix->layout;
    }
    bool consume = !matrix->reusable && !matrix->data.borrowed;
    return *place = dist_matrix_create(&matrix->data.block, consume, options, &job->error);
}

bool matrix_take_rows(parnmf_job *job, parnmf_matrix *matrix, row_block *rows) {
    csr *own = &matrix->data.block.local;
    *rows = matrix->data.block;
    if (!matrix->reusable && !matrix->data.borrowed)
        *own = (csr){0};
    else if (!csr_copy(own, csr_precision(own), job->threads, &rows->local, &job->error))
        rows->local = (csr){0};
    return job_agree(job);
}

double largest_value(parnmf_job *job, const row_block *x) {
    double largest = 0;
    SCOPED_BY(row_scan_close) row_scan scan = row_scan_open(x, 0);
    while (row_scan_next(&scan, &job->error))
        largest = fmax(largest, largest_in_rows(&scan.rows, job->threads));
    return job_agree(job) ? all_reduce_double(x->comm, largest, MPI_MAX) : 0;
}

void matrix_drop_entries(parnmf_matrix *matrix) {
    if (matrix->reusable)
        return;
    if (matrix->data.borrowed)
        matrix->data.block.local = (csr){0};
    row_block_free(&matrix->data.block);
    if (matrix->layout)
        dist_matrix_drop_entries(matrix->layout);
}

parnmf_status parnmf_run_read(parnmf_job *job, const parnmf_input *input, parnmf_matrix **matrix,
                              parnmf_error *error) {
    MATRIX_SCOPED parnmf_matrix *read = NULL;
    if (task_begin(job, input, "an input")) {
        choose_loss(job, input);
        read = matrix_for_fitting(job, input, &job->settings, NULL, (memory_room){0});
    }
    if (read) {
        dataset *data = &read->data;
        csr *rows = &data->block.local;
        if (data->borrowed && csr_copy(rows, csr_precision(rows), job->threads, rows, &job->error))
            data->borrowed = false; /* the caller's arrays need not outlive this call */
        read->reusable = true;
        job->result =
            json_pack("{sI sI sI}", "rows", (json_int_t)data->block.rows, "cols",
                      (json_int_t)data->block.cols, "nnz", (json_int_t)data->block.entries);
    }
    return task_end_with(job, &read, matrix, error);
}
