/* The task `convert`: any input to the matrix file, a batch of rows at a time. */
#include "io/hdf5/h5ad_writer.h"
#include "io/reading/pipe.h"
#include "io/reading/row_stream.h"
#include "sparse/unknown.h"
#include "workflow/matrix.h"
#include "workflow/outputs.h"

static void write_rows(row_stream *stream, h5ad_writer *writer, parnmf_error *error) {
    for (int64_t batch = 0; batch < stream->routing.rounds && !failed(error); batch++) {
        SCOPED_BY(csr_free) csr rows = {0};
        if (!row_stream_take(stream, batch, &rows, error))
            return;
        restore_nans(&rows);
        h5ad_write_rows(writer, &rows, error);
    }
}

/* Each rank writes the names that it read, wherever their rows are. */
static bool write_row_names(parnmf_job *job, loader *in, h5ad_writer *writer) {
    spill_buffer *runs = &in->row_names;
    if (!in->has_row_names)
        return h5ad_write_names(writer, H5AD_OBS, in->rows, NULL, &job->error);
    if (!h5ad_begin_names(writer, H5AD_OBS, in->rows, runs->name_lengths, &job->error))
        return false;
    for (int64_t i = 0, most = all_reduce_int64(job->comm, runs->count, MPI_MAX); i < most; i++) {
        bool own = i < runs->count && spill_fetch(runs, &runs->fragments[i], &job->error);
        const fragment *run = own ? &runs->fragments[i].fragment : &(fragment){0};
        h5ad_write_name_run(writer, run->first, &run->names, &job->error);
        if (own)
            spill_discard(runs, &runs->fragments[i]);
    }
    return job_agree(job);
}

static bool write_file(parnmf_job *job, row_stream *stream, const output *out) {
    const loader *in = &stream->in;
    parnmf_error *error = &job->error;
    SCOPED_BY(h5ad_writer_free) h5ad_writer *writer = h5ad_create(out, error);
    if (!writer || !h5ad_begin_matrix(writer, routing_all_rows(&stream->routing).count,
                                      stream->plan.cols, stream->entries, stream->precision, error))
        return false;
    write_rows(stream, writer, error);
    return agree(job->comm, error) && write_row_names(job, &stream->in, writer) &&
           h5ad_write_names(writer, H5AD_VAR, stream->plan.cols,
                            job->rank == 0 ? &in->column_names : NULL, error) &&
           h5ad_write_recipe(writer, in->recipe, in->column_weights, &in->labels.ids, error) &&
           h5ad_finish(writer, error);
}

static bool convert_to(parnmf_job *job, const parnmf_input *input, const input_options *options,
                       const job_output *out) {
    stream_setup setup = {buffer_bytes(&job->settings), out->folder, .measure = true};
    SCOPED_BY(row_stream_close) row_stream stream = {0};
    if (!row_stream_open(job->comm, job->threads, input, options, &setup, &stream, &job->error))
        return false;
    say_notes(job, &stream.in.notes);
    if (!write_file(job, &stream, &out->file) || !output_commit(&out->file, &job->error))
        return false;
    json_int_t rows = stream.in.rows, cols = stream.plan.cols;
    json_int_t entries = all_reduce_int64(job->comm, stream.entries, MPI_SUM);
    say(job, PARNMF_NOTE, "Wrote %s: %lld rows, %lld columns, %lld non-zeros", out->file.path, rows,
        cols, entries);
    job->result = json_pack("{sI sI sI}", "rows", rows, "cols", cols, "nnz", entries);
    return true;
}

/* The copy is the temporary file of an output that is never committed, so it is cleared away as
 * those are. */
static bool convert_pipe(parnmf_job *job, const char *pipe, const job_output *out) {
    SCOPED char *path = format_text(&job->error, "%s.piped", out->file.target);
    SCOPED_BY(release_output) job_output copy = {0};
    if (!job_agree(job) || !claim_output(job, job->comm, path, true, NULL, &copy) ||
        !pipe_copy(pipe, &copy.file, &job->error))
        return false;
    input_options options = job->settings.input;
    options.pipe_name = pipe_name(pipe);
    const char *paths[] = {copy.file.temporary};
    if (convert_to(job, &(parnmf_input){.path_count = 1, .paths = paths}, &options, out))
        return true;
    name_pipe_in(&job->error, paths[0], options.pipe_name);
    return false;
}

static bool convert(parnmf_job *job, const parnmf_input *input, const char *path) {
    SCOPED_BY(release_output) job_output out = {0};
    protect_task_input(job, input);
    bool piped = is_pipe(job->comm, input);
    protect_file(job, piped ? "/dev/stdin" : NULL);
    return claim_output(job, job->comm, path, job->settings.force, "h5ad", &out) &&
           (piped ? convert_pipe(job, input->paths[0], &out)
                  : convert_to(job, input, &job->settings.input, &out));
}

parnmf_status parnmf_run_convert(parnmf_job *job, const parnmf_input *input, const char *path,
                                 parnmf_error *error) {
    if (task_begin(job, input && path, "an input and a path"))
        convert(job, input, path);
    return task_end(job, error);
}
