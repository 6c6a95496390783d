#include "io/describe.h"

#include "base/memory.h"
#include "comm/collective.h"

static void rank_columns(matrix_description *d) {
    const double *documents = d->statistics.columns.documents;
    for (int64_t j = 0; j < d->statistics.columns.cols; j++) {
        d->empty_columns += documents[j] == 0;
        int place = d->commonest_count;
        for (; place > 0 && documents[d->commonest[place - 1]] < documents[j]; place--)
            if (place < COMMONEST_COLUMNS)
                d->commonest[place] = d->commonest[place - 1];
        if (place < COMMONEST_COLUMNS && documents[j] > 0) {
            d->commonest[place] = j;
            d->commonest_count += d->commonest_count < COMMONEST_COLUMNS;
        }
    }
}

bool matrix_describe(MPI_Comm comm, int threads, const parnmf_input *input,
                     const input_options *options, int64_t buffer_bytes, matrix_description *d,
                     parnmf_error *error) {
    stream_setup setup = {buffer_bytes, .statistics = &d->statistics};
    if (!row_stream_open(comm, threads, input, options, &setup, &d->stream, error))
        return false;
    for (int64_t batch = 0; batch < d->stream.routing.rounds && !failed(error); batch++) {
        SCOPED_BY(csr_free) csr rows = {0};
        if (row_stream_take(&d->stream, batch, &rows, error))
            statistics_add(&d->statistics, &rows, error);
    }
    if (!agree(comm, error))
        return false;
    statistics_finish(comm, &d->statistics);
    rank_columns(d);
    return true;
}

void matrix_description_free(matrix_description *d) {
    row_stream_close(&d->stream);
    statistics_free(&d->statistics);
}
