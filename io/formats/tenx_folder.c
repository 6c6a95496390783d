/* A 10x Genomics folder: matrix.mtx (features by cells), barcodes.tsv, and features.tsv or
 * genes.tsv. Each may be compressed, and all may carry one prefix. */
#include "io/formats/coordinates.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/keys.h"
#include "io/text/name_file.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

enum { BARCODE_FIELD = 0, ID_FIELD = 0, SYMBOL_FIELD = 1, TYPE_FIELD = 2 };

static const char MATRIX[] = "matrix.mtx";
static const char *const compressions[] = {"", ".gz", ".bz2", ".xz", ".zst"};

/* The length of what comes before "matrix.mtx" at the end of a name, or -1. */
static int prefix_length(const char *name) {
    for (const char *at = name; (at = strstr(at, MATRIX)); at++)
        for (int i = 0; i < LENGTH_OF(compressions); i++)
            if (strcmp(at + strlen(MATRIX), compressions[i]) == 0)
                return (int)(at - name);
    return -1;
}

static int is_matrix(const struct dirent *entry) {
    return entry->d_name[0] != '.' && prefix_length(entry->d_name) >= 0;
}

/* Counts a folder's matrices, or gives -1 if it is no folder. Sets *first to a new path. */
static int find_matrices(const char *folder, char **first, parnmf_error *error) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_matrix, alphasort);
    if (count > 0)
        *first = format_text(error, "%s/%s", folder, entries[0]->d_name);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count;
}

/* The path of the matrix, as a new string. The input is the folder, or the matrix itself. */
static char *choose_matrix(const char *path, parnmf_error *error) {
    char *matrix = NULL;
    int count = find_matrices(path, &matrix, error);
    if (count < 0 && prefix_length(path) >= 0)
        return format_text(error, "%s", path);
    if (count < 1)
        record_failure(error, PARNMF_BAD_INPUT, "%s is no folder with a %s", path, MATRIX);
    if (count > 1)
        record_failure(error, PARNMF_BAD_INPUT,
                       "%s holds %d matrices; give those that you want, with `from=10x`", path,
                       count);
    return matrix;
}

/* Reads the first of the `stems` that is found beside the matrix. */
static bool read_labels(const char *matrix, const char *const *stems, int field, name_list *names,
                        parnmf_error *error) {
    for (const char *const *stem = stems; *stem; stem++)
        for (int i = 0; i < LENGTH_OF(compressions); i++) {
            SCOPED char *path = format_text(error, "%.*s%s.tsv%s", prefix_length(matrix), matrix,
                                            *stem, compressions[i]);
            if (!path || access(path, F_OK) == 0)
                return path && read_names(path, field, names, error);
        }
    return fail(error, PARNMF_BAD_INPUT, "%s has no %s.tsv beside it", matrix, stems[0]);
}

/* Older files lack the types, or the IDs too, and then give the symbols in their place. */
static bool read_features(shard *s, const char *matrix, parnmf_error *error) {
    static const char *const stems[] = {"features", "genes", NULL};
    if (!read_labels(matrix, stems, SYMBOL_FIELD, &s->column_names, error) ||
        !read_labels(matrix, stems, ID_FIELD, &s->labels.ids, error) ||
        !read_labels(matrix, stems, TYPE_FIELD, &s->labels.types, error))
        return false;
    if (same_names(&s->labels.ids, &s->column_names))
        names_free(&s->labels.ids);
    if (same_names(&s->labels.types, &s->column_names))
        names_free(&s->labels.types);
    return names_make_unique(&s->column_names, error);
}

static bool read_shard(shard *s, parnmf_error *error) {
    static const char *const cells[] = {"barcodes", NULL};
    SCOPED char *matrix = choose_matrix(s->path, error);
    if (!failed(error) && read_features(s, matrix, error) && comm_rank(s->comm) == 0)
        read_labels(matrix, cells, BARCODE_FIELD, &s->row_names, error);
    return agree(s->comm, error) && read_matrix_market(s, matrix, true, error);
}

static int64_t read_size(shard *s, parnmf_error *error) {
    SCOPED char *matrix = choose_matrix(s->path, error);
    return failed(error) ? 0 : read_matrix_market_size(s, matrix, true, error);
}

static bool recognizes(const file_head *head) {
    SCOPED char *matrix = NULL;
    parnmf_error ignored = {0};
    return head->is_folder && find_matrices(head->path, &matrix, &ignored) > 0;
}

const matrix_format tenx_folder_format = {.name = "10x",
                                          .title = "10x Genomics folder",
                                          .samples = "cells (barcodes)",
                                          .has_barcodes = true,
                                          .recognizes = recognizes,
                                          .read = read_shard,
                                          .read_size = read_size};
