/* A folder in which each file, at any depth, is a document that is named by its path there. A file
 * in place of the folder is one document. */
#include "io/text/word_counts.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/keys.h"
#include "io/reading/parts.h"
#include "io/text/c_locale.h"
#include "io/text/utf8.h"

#include <errno.h>
#include <fts.h>
#include <omp.h>
#include <string.h>
#include <sys/stat.h>

enum { OPENING_COST = 4096 }; /* in bytes of text */

static bool recognizes(const file_head *head) {
    return head->is_folder;
}

/* The files in order, and where each batch of about a block's bytes starts. */
typedef struct {
    name_list names;
    int64_t *starts;
    int64_t batches, capacity, last_batch_bytes;
} file_list;

static void file_list_free(file_list *files) {
    names_free(&files->names);
    release(&files->starts);
}

static bool add_file(file_list *files, const char *name, int64_t bytes, parnmf_error *error) {
    if (!reserve(&files->starts, &files->capacity, files->batches + 1, sizeof(int64_t), error))
        return false;
    if (files->batches == 0 || files->last_batch_bytes >= text_block_bytes()) {
        files->starts[files->batches++] = files->names.count;
        files->last_batch_bytes = 0;
    }
    files->last_batch_bytes += bytes + OPENING_COST;
    return names_append(&files->names, name, strlen(name), error);
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Hidden files and folders are left out. Links to files are followed, and those to folders not. */
static bool visit(FTS *walk, FTSENT *entry, size_t root_length, file_list *files,
                  parnmf_error *error) {
    if (entry->fts_level > 0 && entry->fts_name[0] == '.')
        return fts_set(walk, entry, FTS_SKIP) == 0;
    struct stat status = {0};
    bool unreadable = entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR;
    if (unreadable || stat(entry->fts_path, &status) != 0)
        return fail(error, PARNMF_IO_ERROR, "%s: %s", entry->fts_path,
                    strerror(unreadable ? entry->fts_errno : errno));
    const char *name = entry->fts_path + root_length;
    return (entry->fts_level == 0 ? S_ISDIR(status.st_mode) : !S_ISREG(status.st_mode)) ||
           add_file(files, name + strspn(name, "/"), status.st_size, error);
}

static bool list_files(const char *folder, file_list *files, parnmf_error *error) {
    char *roots[] = {(char *)folder, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, by_name);
    if (!walk)
        return fail(error, PARNMF_IO_ERROR, "%s: %s", folder, strerror(errno));
    for (FTSENT *entry = NULL; !failed(error) && (entry = fts_read(walk));)
        visit(walk, entry, strlen(folder), files, error);
    fts_close(walk);
    return files->names.count > 0 ||
           fail(error, PARNMF_BAD_INPUT, "%s: the folder has no files to read", folder);
}

/* A folder of matrix files must not be read as documents, with their numbers as words. */
static bool check_not_shards(const char *folder, const name_list *names, parnmf_error *error) {
    int64_t shards = 0;
    for (int64_t i = 0; i < names->count; i++)
        shards += is_named_as_data(names_get(names, i));
    return 2 * shards < names->count ||
           fail(error, PARNMF_BAD_INPUT,
                "%s seems to hold shards, not documents; name those files themselves, or give "
                "`from=text-folder`",
                folder);
}

/* Collective. One rank walks the folder, which spares a cluster's file server. */
static bool share_files(const shard *s, file_list *files, parnmf_error *error) {
    if (comm_rank(s->comm) == 0 && !failed(error) && list_files(s->path, files, error) &&
        !s->options->format)
        check_not_shards(s->path, &files->names, error);
    SCOPED int64_t *own_starts = files->starts;
    files->starts =
        all_gather(s->comm, own_starts, files->batches, sizeof(int64_t), &files->batches, error);
    return files->starts && names_all_gather(s->comm, &files->names, error);
}

/* An empty name stands for the input itself. */
static bool count_file(word_counter *counter, const char *name, parnmf_error *error) {
    SCOPED char *path =
        format_text(error, "%s%s%s", counter->builder.shard->path, *name ? "/" : "", name);
    SCOPED_BY(text_close) text_file file = {0};
    if (!path || !text_open(&file, path, error))
        return false;
    for (text_block block; !failed(error) && text_next_block(&file, &block, error);)
        count_words(counter, block.begin, block.end, &block, NULL, error);
    char *row_name = *name ? strchr(path, '\0') - strlen(name) : basename(path);
    replace_bad_bytes(row_name);
    const char *slash = strchr(row_name, '/');
    for (int f = 0; f < counter->builder.shard->options->details.field_count; f++)
        document_group(counter, slash ? row_name : ".", slash ? (size_t)(slash - row_name) : 1,
                       error);
    return !failed(error) && end_document(counter, row_name, strlen(row_name), error);
}

static bool count_batch(word_counter *counter, const file_list *files, int64_t batch,
                        parnmf_error *error) {
    int64_t end = batch + 1 < files->batches ? files->starts[batch + 1] : files->names.count;
    for (int64_t i = files->starts[batch]; i < end; i++)
        if (!count_file(counter, names_get(&files->names, i), error))
            return false;
    return flush_documents(counter, batch, error);
}

/* A file's one field is the subfolder that it lies under, or "." for none. */
static bool check_fields(const shard *s, parnmf_error *error) {
    const detail_options *wanted = &s->options->details;
    for (int f = 0; f < wanted->field_count; f++)
        if (strcmp(wanted->fields[f], "folder") != 0 && strcmp(wanted->fields[f], "subfolder") != 0)
            return fail(error, PARNMF_BAD_ARGUMENT,
                        "%s is a folder, whose files have no field '%s'; `group_by=folder` groups "
                        "them by subfolder",
                        s->path, wanted->fields[f]);
    return true;
}

/* Threads take batches of files. Of several failures, the one in the first file is kept. */
static bool read_folder(shard *s, parnmf_error *error) {
    SCOPED_BY(word_counters_free) word_counter *counters = word_counters_create(s, error);
    SCOPED_BY(file_list_free) file_list files = {0};
    if (!check_fields(s, error) || !share_files(s, &files, error))
        return false;
    range mine = even_share(files.batches, comm_size(s->comm), comm_rank(s->comm));
    first_failure failure = NO_FAILURE;
#pragma omp parallel for num_threads(s->threads) schedule(monotonic : dynamic) if (mine.count > 1)
    for (int64_t batch = mine.first; batch < range_end(mine); batch++) {
        SCOPED_BY(restore_locale) locale_t before = use_c_locale();
        parnmf_error own = {0};
        if (batch < failure.order)
            count_batch(&counters[omp_get_thread_num()], &files, batch, &own);
        keep_first_failure(&failure, batch, &own);
    }
    *error = failure.error;
    return !failed(error);
}

const matrix_format text_folder_format = {.name = "text-folder",
                                          .title = "folder of text files",
                                          .samples = "files",
                                          .is_raw_text = true,
                                          .recognizes = recognizes,
                                          .read = read_folder};
