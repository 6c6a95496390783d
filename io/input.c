#include "io/input.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/row_store.h"
#include "sparse/unknown.h"

/* Takes the rows as they were read, and leaves the stream a copy to prepare. */
static bool take_counts(row_stream *stream, dataset *data, parnmf_error *error) {
    int threads = stream->in.threads;
    data->genes = stream->genes;
    data->counts = stream->kept;
    stream->genes = (name_list){0};
    stream->kept = (csr){0};
    SCOPED_BY(csr_free) csr rows = {0}; /* its arrays have room for all the genes */
    return csr_copy(&data->counts, csr_precision(&data->counts), threads, &stream->kept, error) &&
           row_stream_take(stream, 0, &rows, error) &&
           csr_copy(&rows, csr_precision(&rows), threads, &data->block.local, error);
}

static bool take_rows(row_stream *stream, dataset *data, parnmf_error *error) {
    if (stream->genes.count > 0)
        take_counts(stream, data, error);
    else if (!(data->borrowed = row_stream_borrow(stream, &data->block.local)))
        row_stream_take(stream, 0, &data->block.local, error);
    if (!agree(stream->in.comm, error))
        return false;
    data->block = row_block_stack(stream->in.comm, data->block.local);
    /* In new rows, the model's columns that they lack would be listed as known. */
    return stream->in.trained || list_known_if_fewer(&data->block, error);
}

static bool take_dataset(row_stream *stream, dataset *data, parnmf_error *error) {
    loader *in = &stream->in;
    if (!(stream->too_large ? row_store_fill : take_rows)(stream, data, error) ||
        (in->has_row_names &&
         !name_runs_collect(in->comm, &in->row_names, 0, routing_all_rows(&stream->routing),
                            &data->row_names, error)))
        return false;
    data->is_raw_text = in->format->is_raw_text;
    data->emptied_rows = all_reduce_int64(in->comm, stream->emptied_rows, MPI_SUM);
    data->has_row_names = in->has_row_names;
    data->recipe = json_incref(in->recipe);
    data->column_names = in->column_names;
    data->column_ids = in->labels.ids;
    data->column_weights = in->column_weights;
    data->notes = in->notes;
    in->column_names = in->labels.ids = in->notes = (name_list){0};
    in->column_weights = NULL;
    return true;
}

bool input_read_like(MPI_Comm comm, int threads, const parnmf_input *input,
                     const input_options *options, const dataset *trained, dataset *data,
                     int64_t *matched_columns, parnmf_error *error) {
    *data = (dataset){0};
    row_stream stream;
    bool read = row_stream_open(comm, threads, input, options, &(stream_setup){.trained = trained},
                                &stream, error) &&
                take_dataset(&stream, data, error);
    *matched_columns = stream.plan.matched;
    if (read && trained) {
        data->lacking_columns = preparation_lacking_columns(&stream.plan, error);
        read = agree(comm, error);
    }
    row_stream_close(&stream);
    if (!read)
        dataset_free(data);
    return read;
}

bool input_read(MPI_Comm comm, int threads, const parnmf_input *input, const input_options *options,
                dataset *data, parnmf_error *error) {
    int64_t matched = 0;
    return input_read_like(comm, threads, input, options, NULL, data, &matched, error);
}

void dataset_free(dataset *data) {
    if (!data->borrowed)
        row_block_free(&data->block);
    row_store_destroy(data->store);
    names_free(&data->row_names);
    names_free(&data->column_names);
    names_free(&data->column_ids);
    names_free(&data->notes);
    csr_free(&data->counts);
    names_free(&data->genes);
    json_decref(data->recipe);
    free(data->column_weights);
    free(data->lacking_columns);
    *data = (dataset){0};
}
