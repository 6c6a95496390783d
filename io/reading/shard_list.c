#include "io/reading/shard_list.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/keys.h"
#include "io/reading/parts.h"
#include "io/reading/shard.h"

#include <sys/stat.h>

/* No file has more, and the sums over many shards fit 63 bits. */
static const int64_t MOST_ENTRIES = INT64_C(1) << 40;

/* Collective. */
static bool check_input(MPI_Comm comm, parnmf_input x, parnmf_error *error) {
    if (all_reduce_int64(comm, x.matrix != NULL, MPI_MAX))
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "this task reads its input itself, and takes no input.matrix; give it the "
                    "files, arrays or texts that the matrix was read from");
    bool files = x.paths || x.path_count;
    int sources = files | !!x.csr << 1 | !!x.csc << 2 | !!x.dense << 3 | !!x.read_text << 4;
    SCOPED_BY(names_free) name_list paths = {0};
    for (int i = 0; x.paths && i < x.path_count && x.paths[i]; i++)
        names_append(&paths, x.paths[i], strlen(x.paths[i]), error);
    const char *fault = __builtin_popcount((unsigned)sources) != 1
                            ? "exactly one of paths, csr, csc, dense and read_text"
                        : files && paths.count != max64(x.path_count, 1)
                            ? "path_count paths, at least one"
                        : (files || x.read_text) &&
                                (x.row_names || x.column_names || x.column_ids || x.column_types)
                            ? "csr, csc or dense if it has row_names or column_names"
                            : NULL;
    if (fault)
        record_failure(error, PARNMF_BAD_ARGUMENT, "the input needs %s", fault);
    if (!agree(comm, error))
        return false;
    if (!same_on_all_ranks(comm, sources))
        return fail(error, PARNMF_BAD_ARGUMENT, "the ranks disagree on the kind of input");
    return names_same_on_all_ranks(comm, &paths) ||
           fail(error, PARNMF_BAD_ARGUMENT, "the ranks disagree on the input's paths");
}

/* A file whose header states no credible size adds nothing; its reader will say what is wrong. */
static void add_stated_size(const char *path, const matrix_format *format,
                            const input_options *options, stored_size *size) {
    shard s = {.comm = MPI_COMM_SELF, .path = path, .options = options};
    int64_t entries = format->read_size ? format->read_size(&s, &(parnmf_error){0}) : 0;
    if (entries <= 0 || entries > MOST_ENTRIES || min64(s.rows, s.cols) <= 0 ||
        max64(s.rows, s.cols) > dimension_limit(entries))
        return;
    size->rows += options->transpose ? s.cols : s.rows;
    size->cols = max64(size->cols, options->transpose ? s.rows : s.cols);
    size->entries += entries;
}

/* Collective. */
static bool check_stated_size(MPI_Comm comm, const shard_list *list, range mine,
                              const input_options *options, parnmf_error *error) {
    stored_size size = {0};
    for (int64_t i = mine.first; i < range_end(mine); i++)
        add_stated_size(list->paths[i], matrix_formats[list->formats[i]], options, &size);
    size.rows = all_reduce_int64(comm, size.rows, MPI_SUM);
    size.cols = all_reduce_int64(comm, size.cols, MPI_MAX);
    size.entries = all_reduce_int64(comm, size.entries, MPI_SUM);
    return size.entries == 0 || options->check_size(size, options->check_context, error);
}

/* Collective. Small or compressed files do not split well, so ranks read whole shards if there are
 * enough of about one size. HDF5 files always split: only they carry weights and a recipe, which
 * every rank needs. */
static bool suits_reading_whole(MPI_Comm comm, const shard_list *list, range mine) {
    int ranks = comm_size(comm);
    if (ranks == 1 || list->count < ranks)
        return false;
    bool suits = true;
    int64_t bytes = 0, largest = 0;
    for (int64_t i = mine.first; i < range_end(mine); i++) {
        const matrix_format *format = matrix_formats[list->formats[i]];
        struct stat status = {0};
        suits &= stat(list->paths[i], &status) == 0 && format != &h5ad_format &&
                 format != &tenx_h5_format;
        bytes += status.st_size;
        largest = max64(largest, status.st_size);
    }
    bytes = all_reduce_int64(comm, bytes, MPI_SUM);
    return all_reduce_int64(comm, suits && largest <= 3 * bytes / ranks / 2, MPI_MIN);
}

/* Collective. One rank looks at the folders, which spares a cluster's file server. */
static bool list_paths(MPI_Comm comm, const parnmf_input *input, const input_options *options,
                       shard_list *list, parnmf_error *error) {
    name_list *text = &list->path_text;
    if (comm_rank(comm) == 0 && input->paths)
        find_parts(input, options, text, &list->empty_parts, error);
    else if (comm_rank(comm) == 0)
        names_append(text, "the input", strlen("the input"), error);
    if (!names_all_gather(comm, text, error))
        return false;
    broadcast(comm, 0, &list->empty_parts, 1, sizeof list->empty_parts);
    list->count = (int)text->count;
    list->paths = allocate(list->count, sizeof *list->paths, error);
    for (int i = 0; list->paths && i < list->count; i++)
        list->paths[i] = names_get(text, i);
    return agree(comm, error);
}

bool shard_list_create(MPI_Comm comm, const parnmf_input *input, const input_options *options,
                       shard_list *list, parnmf_error *error) {
    static const parnmf_input no_source = {0};
    input = input ? input : &no_source;
    if (!check_input(comm, *input, error) || !list_paths(comm, input, options, list, error))
        return false;
    list->formats = allocate_zeroed(list->count, sizeof *list->formats, error);
    range mine = even_share(list->count, comm_size(comm), comm_rank(comm));
    for (int64_t i = mine.first; i < range_end(mine) && !failed(error); i++)
        list->formats[i] = format_detect(input, list->paths[i], options, error);
    if (!agree(comm, error))
        return false;
    all_reduce(comm, list->formats, list->count, MPI_INT64_T, MPI_SUM);
    list->read_whole = suits_reading_whole(comm, list, mine);
    return !options->check_size || check_stated_size(comm, list, mine, options, error);
}

void shard_list_free(shard_list *list) {
    release(&list->formats);
    release(&list->paths);
    names_free(&list->path_text);
}
