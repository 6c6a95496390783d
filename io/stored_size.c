#include "io/stored_size.h"

#include "comm/collective.h"
#include "io/reading/format_table.h"
#include "io/reading/shard.h"

/* No file has more, and the sums over many shards fit 63 bits. */
static const int64_t MOST_ENTRIES = INT64_C(1) << 40;

static stored_size size_of_shard(const char *path, const input_options *options) {
    parnmf_error ignored = {0};
    const matrix_format *format = format_choose(MPI_COMM_SELF, path, options, &ignored);
    shard s = {.comm = MPI_COMM_SELF, .path = path, .options = options};
    int64_t entries = format && format->read_size ? format->read_size(&s, &ignored) : 0;
    if (entries <= 0 || entries > MOST_ENTRIES || min64(s.rows, s.cols) <= 0 ||
        max64(s.rows, s.cols) > dimension_limit(entries))
        return (stored_size){0};
    return options->transpose ? (stored_size){s.cols, s.rows, entries}
                              : (stored_size){s.rows, s.cols, entries};
}

stored_size stored_size_of(MPI_Comm comm, const parnmf_input *input, const input_options *options) {
    stored_size own = {0};
    for (int i = comm_rank(comm); input && input->paths && i < input->path_count;
         i += comm_size(comm)) {
        stored_size part =
            input->paths[i] ? size_of_shard(input->paths[i], options) : (stored_size){0};
        own = (stored_size){own.rows + part.rows, max64(own.cols, part.cols),
                            own.entries + part.entries};
    }
    own.rows = all_reduce_int64(comm, own.rows, MPI_SUM);
    own.cols = all_reduce_int64(comm, own.cols, MPI_MAX);
    own.entries = all_reduce_int64(comm, own.entries, MPI_SUM);
    return own;
}
