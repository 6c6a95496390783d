#include "io/reading/shard_schedule.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/hdf5/h5.h"
#include "io/reading/format_table.h"
#include "io/reading/keys.h"

#include <sys/stat.h>

typedef struct {
    const shard *pattern;
    const matrix_format *first_format;
    int count;
    const char *const *paths;
    shard_taker take;
    void *context;
} shard_list;

typedef struct {
    shard shard;
    piece_sink sink;
} shard_result;

static void result_free(shard_result *result) {
    shard_free(&result->shard);
}

/* An empty shard, whose pieces will follow those that this rank has. */
static void begin_shard(const shard_list *list, int index, shard_result *result) {
    result->sink = *list->pattern->sink;
    result->sink.first_piece = result->sink.spill->count;
    result->sink.first_run = result->sink.row_names->count;
    result->shard = *list->pattern;
    result->shard.path = list->paths[index];
    result->shard.sink = &result->sink;
}

static bool read_on(MPI_Comm comm, const shard_list *list, int index, shard *s,
                    parnmf_error *error) {
    const matrix_format *format =
        index == 0 ? list->first_format : format_choose(comm, s->path, s->options, error);
    s->comm = comm;
    return format && shard_read(s, format, error);
}

static bool read_together(const shard_list *list, int index, parnmf_error *error) {
    SCOPED_BY(result_free) shard_result result = {0};
    begin_shard(list, index, &result);
    if (read_on(list->pattern->comm, list, index, &result.shard, error))
        list->take(&result.shard, list->context, error);
    return agree(list->pattern->comm, error);
}

/* Tells every rank what one has learned of a shard. */
static bool share_result(MPI_Comm comm, int owner, shard_result *result, parnmf_error *error) {
    shard_result told = *result; /* of which the pointers mean nothing elsewhere */
    broadcast(comm, owner, &told, 1, sizeof told);
    shard *s = &result->shard;
    s->rows = told.shard.rows;
    s->cols = told.shard.cols;
    s->keyed_rows = told.shard.keyed_rows;
    s->keyed_columns = told.shard.keyed_columns;
    s->open_rows = told.shard.open_rows;
    s->open_columns = told.shard.open_columns;
    s->saw_index_zero = told.shard.saw_index_zero;
    s->lines_are_documents = told.shard.lines_are_documents;
    s->blank_lines = told.shard.blank_lines;
    s->sink->has_row_names = told.sink.has_row_names;
    s->sink->turned = told.sink.turned;
    return names_broadcast(comm, owner, &s->column_names, error);
}

/* The shards from `first` on, one for each rank. */
static bool read_wave(const shard_list *list, int first, parnmf_error *error) {
    MPI_Comm comm = list->pattern->comm;
    int rank = comm_rank(comm), shards = (int)min64(comm_size(comm), list->count - first);
    SCOPED_BY(result_free) shard_result own = {0};
    if (rank < shards) {
        begin_shard(list, first + rank, &own);
        read_on(MPI_COMM_SELF, list, first + rank, &own.shard, error);
    }
    for (int owner = 0; owner < shards && agree(comm, error); owner++) {
        SCOPED_BY(result_free) shard_result other = {0};
        begin_shard(list, first + owner, &other);
        shard_result *result = owner == rank ? &own : &other;
        if (share_result(comm, owner, result, error))
            list->take(&result->shard, list->context, error);
    }
    return agree(comm, error);
}

/* Ranks take whole shards if there are enough of about one size: small and compressed ones do not
 * split well. HDF5 files do, and only they carry weights and a recipe. */
static bool suits_waves(MPI_Comm comm, int count, const char *const *paths) {
    int ranks = comm_size(comm);
    bool suits = ranks > 1 && count >= ranks;
    int64_t total = 0, largest = 0;
    for (int i = 0; suits && comm_rank(comm) == 0 && i < count; i++) {
        struct stat status = {0};
        suits = stat(paths[i], &status) == 0 && !h5_is_hdf5(paths[i]);
        total += status.st_size;
        largest = max64(largest, status.st_size);
    }
    return all_reduce_int64(comm, suits && largest <= 3 * total / ranks / 2, MPI_MIN);
}

bool read_shards(const shard *pattern, const matrix_format *first_format, int count,
                 const char *const *paths, shard_taker take, void *context, parnmf_error *error) {
    const shard_list list = {pattern, first_format, count, paths, take, context};
    bool in_waves = suits_waves(pattern->comm, count, paths);
    for (int i = 0; i < count; i += in_waves ? comm_size(pattern->comm) : 1)
        if (!(in_waves ? read_wave : read_together)(&list, i, error))
            return false;
    return true;
}
