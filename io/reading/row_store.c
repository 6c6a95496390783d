#include "io/reading/row_store.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "sparse/row_scan.h"

struct row_store {
    row_source source;
    spill_buffer spill;
    int64_t *places, capacity; /* of each batch, among the fragments */
    int64_t cols;
    char *folder;
    bool (*should_stop)(const void *context);
    const void *stop_context;
};

/* While the caller works on this batch, the system reads the next. */
static bool read_batch(const row_source *source, int64_t batch, csr *rows, parnmf_error *error) {
    const row_store *store = (const row_store *)source;
    if (store->should_stop && store->should_stop(store->stop_context))
        return fail(error, PARNMF_STOPPED, "stopped in a pass over the rows");
    stored_fragment copy = store->spill.fragments[store->places[batch]];
    bool read = spill_fetch(&store->spill, &copy, error);
    *rows = copy.fragment.matrix;
    rows->cols = store->cols;
    spill_read_ahead(&store->spill,
                     &store->spill.fragments[store->places[(batch + 1) % source->batches]]);
    return read;
}

/* Takes the buffer over. Nothing that is added to it from now on stays in memory. */
static row_store *create(spill_buffer *spill, int64_t cols, parnmf_error *error) {
    row_store *store = allocate(1, sizeof *store, error);
    if (!store)
        return NULL;
    *store = (row_store){.source.read = read_batch,
                         .spill = *spill,
                         .cols = cols,
                         .folder = format_text(error, "%s", spill->folder)};
    store->spill.budget = 0;
    store->spill.folder = store->folder;
    *spill = spill_create(0, NULL);
    return store;
}

static void list_batch(row_store *store, int64_t place, parnmf_error *error) {
    if (reserve(&store->places, &store->capacity, store->source.batches + 1, sizeof place, error))
        store->places[store->source.batches++] = place;
}

/* Takes the rows over. Returns their place among the fragments. */
static int64_t write_rows(spill_buffer *spill, csr *rows, parnmf_error *error) {
    stored_fragment stored = {.fragment.matrix = *rows, .bucket = -1};
    *rows = (csr){0};
    spill_add(spill, &stored, error);
    return spill->count - 1;
}

/* The place of the fragment that is the whole batch, as the input file has it; or -1. */
static int64_t find_in_input(const row_stream *stream, int64_t batch) {
    const spill_buffer *spill = &stream->in.spill;
    range rows = routing_rows(&stream->routing, batch);
    if (stream->features || stream->plan.targets || stream->plan.factors || stream->kept.offsets)
        return -1;
    for (int64_t i = 0; i < spill->count; i++) {
        const fragment *p = &spill->fragments[i].fragment;
        if (spill->fragments[i].on_disk && p->origin.path && !p->by_column && p->shift == 0 &&
            p->first == rows.first && p->matrix.rows == rows.count)
            return i;
    }
    return -1;
}

bool row_store_fill(row_stream *stream, dataset *data, parnmf_error *error) {
    loader *in = &stream->in;
    int64_t batches = stream->routing.rounds, entries = 0;
    SCOPED int64_t *places = allocate(batches, sizeof *places, error);
    in->spill.budget = 0;
    for (int64_t batch = 0; batch < batches && !failed(error); batch++) {
        SCOPED_BY(csr_free) csr rows = {0};
        places[batch] = find_in_input(stream, batch);
        if (places[batch] < 0 && row_stream_take(stream, batch, &rows, error))
            places[batch] = write_rows(&in->spill, &rows, error);
        entries += failed(error) ? 0 : in->spill.fragments[places[batch]].entries;
    }
    row_store *store = data->store = create(&in->spill, stream->plan.cols, error);
    for (int64_t batch = 0; batch < batches && !failed(error); batch++)
        list_batch(store, places[batch], error);
    if (!agree(in->comm, error))
        return false;
    store->should_stop = in->options->should_stop;
    store->stop_context = in->options->stop_context;
    range own = routing_all_rows(&stream->routing);
    data->block = (row_block){.comm = in->comm,
                              .rows = in->rows,
                              .cols = store->cols,
                              .entries = all_reduce_int64(in->comm, entries, MPI_SUM),
                              .first_row = own.first,
                              .local = {own.count, store->cols},
                              .source = &store->source,
                              .step_entries = room_step_entries(in->options->room.bytes)};
    return true;
}

bool row_store_take_over(dataset *data, const char *folder, parnmf_error *error) {
    row_block *x = &data->block;
    spill_buffer spill = spill_create(0, folder);
    spill.expected_bytes = csr_entries(&x->local) * (x->local.values64 ? 12 : 8);
    row_store *store = data->store = create(&spill, x->cols, error);
    SCOPED_BY(row_scan_close) row_scan scan = row_scan_open(x, 0);
    for (csr rows = {0}; row_scan_next(&scan, error);)
        if (csr_copy(&scan.rows, csr_precision(&scan.rows), 1, &rows, error))
            list_batch(store, write_rows(&store->spill, &rows, error), error);
    if (!agree(x->comm, error))
        return false;
    csr shape = {x->local.rows, x->cols};
    scan.batch = (csr){0}; /* it borrowed these rows, and must not free them as a source's */
    row_block_free(x);
    x->local = shape;
    x->source = &store->source;
    return true;
}

void row_store_destroy(row_store *store) {
    if (!store)
        return;
    spill_free(&store->spill);
    free(store->places);
    free(store->folder);
    free(store);
}
