/* parnmf convert: any input to the matrix file, a batch of rows at a time. */
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/reading_options.h"
#include "comm/collective.h"
#include "io/hdf5/h5ad_writer.h"
#include "io/reading/row_stream.h"

#include <libgen.h>

typedef struct {
    input_options input;
    const char *output;
    double buffer;
} convert_settings;

static const option_row convert_options[] = {
    {"output", OPTION_TEXT, offsetof(convert_settings, output), "FILE", "the matrix, as .h5ad",
     .letter = 'o', .required = true},
    {0}};

static void write_rows(row_stream *stream, h5ad_writer *writer, parnmf_error *error) {
    for (int64_t batch = 0; batch < stream->routing.rounds && !failed(error); batch++) {
        SCOPED_BY(csr_free) csr rows = {0};
        if (row_stream_take(stream, batch, &rows, error))
            h5ad_write_rows(writer, &rows, error);
    }
}

/* Each rank writes the names that it read, wherever their rows are. */
static bool write_row_names(session *s, loader *in, h5ad_writer *writer) {
    spill_buffer *runs = &in->row_names;
    if (!in->has_row_names)
        return h5ad_write_names(writer, H5AD_OBS, in->rows, NULL, &s->error);
    h5ad_begin_names(writer, H5AD_OBS, in->rows, runs->longest_name, &s->error);
    for (int64_t i = 0; i < runs->count && !failed(&s->error); i++) {
        stored_piece *run = &runs->pieces[i];
        if (spill_fetch(runs, run, &s->error))
            h5ad_write_name_run(writer, run->piece.first, &run->piece.names, &s->error);
        spill_discard(runs, run);
    }
    return agree(s->comm, &s->error);
}

static bool write_file(session *s, row_stream *stream, const output *out) {
    const loader *in = &stream->in;
    parnmf_error *error = &s->error;
    SCOPED_BY(h5ad_writer_free) h5ad_writer *writer = h5ad_create(out, error);
    if (!writer || !h5ad_begin_matrix(writer, routing_all_rows(&stream->routing).count,
                                      stream->plan.cols, stream->entries, stream->precision, error))
        return false;
    write_rows(stream, writer, error);
    return agree(s->comm, error) && write_row_names(s, &stream->in, writer) &&
           h5ad_write_names(writer, H5AD_VAR, stream->plan.cols,
                            s->rank == 0 ? &in->column_names : NULL, error) &&
           h5ad_write_recipe(writer, in->recipe, in->column_weights, error) &&
           h5ad_finish(writer, error);
}

static void report(session *s, const row_stream *stream, const char *path) {
    json_int_t rows = stream->in.rows, cols = stream->plan.cols;
    json_int_t entries = all_reduce_int64(s->comm, stream->entries, MPI_SUM);
    say(s, "Wrote %s: %lld rows, %lld columns, %lld non-zeros", path, rows, cols, entries);
    print_json(s, json_pack("{s:I, s:I, s:I}", "rows", rows, "cols", cols, "nnz", entries));
}

static bool run_convert(session *s, const void *given) {
    const convert_settings *settings = given;
    SCOPED_BY(release_output) output out = {0};
    if (!claim_output(s, settings->output, s->force, &settings->input, &out) ||
        !check_output_name(&out, "h5ad", &s->error))
        return false;
    SCOPED char *folder = format_text(&s->error, "%s", out.temporary);
    if (!agree(s->comm, &s->error))
        return false;
    stream_setup setup = {buffer_bytes(settings->buffer), dirname(folder), .measure = true};
    SCOPED_BY(row_stream_close) row_stream stream = {0};
    if (!row_stream_open(s->comm, s->threads,
                         &(parnmf_input){s->operand_count, (const char *const *)s->operands},
                         &settings->input, &setup, &stream, &s->error))
        return false;
    say_notes(s, &stream.in.notes);
    if (!write_file(s, &stream, &out) || !output_commit(&out, &s->error))
        return false;
    report(s, &stream, settings->output);
    return true;
}

const command convert_command = {
    "convert",
    "INPUT... -o MATRIX.h5ad",
    "Write any input as a matrix file, which every rank can read in parallel",
    .min_operands = 1,
    .groups =
        (const option_group[]){{"Options", convert_options},
                               READING_GROUPS(offsetof(convert_settings, input)),
                               {"Streaming", buffer_option, offsetof(convert_settings, buffer)},
                               {0}},
    .settings_size = sizeof(convert_settings),
    .run = run_convert};
