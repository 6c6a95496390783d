#include "io/stored/planted_files.h"

#include "comm/collective.h"
#include "io/hdf5/h5ad_writer.h"
#include "io/stored/header.h"

enum { BATCH_COST = 1 << 21 };

/* The numbers that the rows before `row` take: their non-zeros and their rows of W. */
static int64_t cost_before(const planted_corpus *corpus, int64_t row) {
    return planted_offset(corpus, row) + row * corpus->shape.topics;
}

/* The first row that has at least this cost before it, or the end. */
static int64_t row_at_cost(const planted_corpus *corpus, int64_t cost) {
    int64_t low = 0, high = corpus->shape.rows;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (cost_before(corpus, middle) < cost)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static range rows_of_rank(MPI_Comm comm, const planted_corpus *corpus) {
    range cost =
        even_share(cost_before(corpus, corpus->shape.rows), comm_size(comm), comm_rank(comm));
    int64_t first = row_at_cost(corpus, cost.first);
    return (range){first, row_at_cost(corpus, range_end(cost)) - first};
}

/* Local. `w_array` may be NULL. */
static void write_batch(const planted_corpus *corpus, int threads, range rows, h5ad_writer *writer,
                        const h5_array *w_array, parnmf_error *error) {
    SCOPED_BY(csr_free) csr x = {0};
    SCOPED float *w =
        w_array ? allocate(rows.count * corpus->shape.topics, sizeof *w, error) : NULL;
    if (!failed(error) && planted_rows(corpus, rows, threads, &x, w, error) &&
        h5ad_write_rows(writer, &x, error) && w_array)
        h5_write_rows(w_array, rows, H5T_NATIVE_FLOAT, w, error);
}

static bool write_matrix(const planted_corpus *corpus, int threads, const output *out,
                         const h5_array *w_array, parnmf_error *error) {
    range mine = rows_of_rank(out->comm, corpus);
    int64_t end = range_end(mine);
    int64_t entries = planted_offset(corpus, end) - planted_offset(corpus, mine.first);
    SCOPED_BY(h5ad_writer_free)
    h5ad_writer *writer = h5ad_create(out, error);
    if (!writer ||
        !h5ad_begin_matrix(writer, mine.count, corpus->shape.cols, entries, PARNMF_SINGLE, error))
        return false;
    for (int64_t row = mine.first, next = 0; row < end && !failed(error); row = next) {
        next = min64(end, row_at_cost(corpus, cost_before(corpus, row) + BATCH_COST));
        write_batch(corpus, threads, (range){row, next - row}, writer, w_array, error);
    }
    return agree(out->comm, error) &&
           h5ad_write_names(writer, H5AD_OBS, corpus->shape.rows, NULL, error) &&
           h5ad_write_names(writer, H5AD_VAR, corpus->shape.cols, NULL, error) &&
           h5ad_finish(writer, error);
}

static bool write_topics(const planted_corpus *corpus, const h5_file *file, parnmf_error *error) {
    const corpus_shape *shape = &corpus->shape;
    SCOPED_BY(h5_array_close) h5_array array = {0};
    SCOPED float *h = allocate(shape->cols, sizeof *h, error);
    if (!h5_array_create(file, "H", H5T_NATIVE_FLOAT, shape->topics, shape->cols, &array, error))
        return false;
    for (int topic = comm_rank(file->comm); topic < shape->topics; topic += comm_size(file->comm)) {
        planted_topic(corpus, topic, h);
        h5_write_rows(&array, (range){topic, 1}, H5T_NATIVE_FLOAT, h, error);
    }
    return agree(file->comm, error);
}

static bool write_matrix_and_w(const planted_corpus *corpus, int threads, const output *matrix,
                               const h5_file *file, parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array w = {0};
    return h5_array_create(file, "W", H5T_NATIVE_FLOAT, corpus->shape.rows, corpus->shape.topics,
                           &w, error) &&
           write_matrix(corpus, threads, matrix, &w, error);
}

bool planted_save(const planted_corpus *corpus, int threads, const output *matrix,
                  const output *factors, parnmf_error *error) {
    if (!factors)
        return write_matrix(corpus, threads, matrix, NULL, error) && output_commit(matrix, error);
    SCOPED_BY(h5_close) h5_file file = {0};
    return h5_create(factors->comm, factors->temporary, factors->path, &file, error) &&
           header_write(&file, STORED_PLANTED, json_object(), error) &&
           write_topics(corpus, &file, error) &&
           write_matrix_and_w(corpus, threads, matrix, &file, error) && h5_finish(&file, error) &&
           output_commit(factors, error) && output_commit(matrix, error);
}
