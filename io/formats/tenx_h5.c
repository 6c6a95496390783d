/* The .h5 files of 10x Genomics' Cell Ranger: from version 3 one group, "matrix", and before it one
 * for each genome. They hold features by cells in CSC, which is cells by features in CSR. */
#include "io/hdf5/h5_matrix.h"

#include "io/reading/keys.h"

#include <string.h>

static bool list_matrices(const h5_file *file, name_list *matrices, parnmf_error *error) {
    SCOPED_BY(names_free) name_list groups = {0};
    h5_list(file, "/", &groups, error);
    for (int64_t i = 0; i < groups.count && !failed(error); i++) {
        SCOPED char *barcodes = format_text(error, "%s/barcodes", names_get(&groups, i));
        if (barcodes && h5_exists(file, barcodes))
            names_append(matrices, names_get(&groups, i), names_length(&groups, i), error);
    }
    return !failed(error);
}

static bool has_matrices(const h5_file *file) {
    SCOPED_BY(names_free) name_list matrices = {0};
    return list_matrices(file, &matrices, &(parnmf_error){0}) && matrices.count > 0;
}

static bool recognizes(const file_head *head) {
    return h5_head_matches(head, has_matrices);
}

static const char *choose_matrix(const shard *s, const name_list *matrices, parnmf_error *error) {
    const char *wanted = s->options->layer;
    for (int64_t i = 0; i < matrices->count; i++)
        if (wanted ? strcmp(wanted, names_get(matrices, i)) == 0 : matrices->count == 1)
            return names_get(matrices, i);
    if (matrices->count == 0)
        record_failure(error, PARNMF_BAD_INPUT, "%s: it holds no 10x matrix", s->path);
    else
        record_failure(error, PARNMF_BAD_INPUT, "%s: choose its genome with `layer`, among: %s",
                       s->path, names_listed(matrices).text);
    return NULL;
}

static bool read_shape(shard *s, const h5_file *file, const char *group, parnmf_error *error) {
    SCOPED char *name = format_text(error, "%s/shape", group);
    SCOPED int64_t *shape = name ? h5_read_whole(file, name, H5T_NATIVE_INT64, 2, error) : NULL;
    if (!shape)
        return false;
    s->cols = shape[0];
    s->rows = shape[1];
    return true;
}

static bool read_names(shard *s, const h5_file *file, const char *group, const char *member,
                       name_list *names, parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array array = {0};
    return h5_open_stored(file, group, member, &array, error) &&
           h5_read_axis_names(s, &array, NULL, names, error);
}

static bool read_labels(shard *s, const h5_file *file, const char *group, const char *member,
                        name_list *labels, parnmf_error *error) {
    SCOPED char *path = format_text(error, "%s/%s", group, member);
    return path && (!h5_exists(file, path) || read_names(s, file, group, member, labels, error));
}

static bool read_description(shard *s, const h5_file *file, const char *group,
                             parnmf_error *error) {
    bool old = !h5_exists(file, "matrix/features");
    return read_shape(s, file, group, error) &&
           read_names(s, file, group, "barcodes", &s->row_names, error) &&
           read_names(s, file, group, old ? "gene_names" : "features/name", &s->column_names,
                      error) &&
           read_labels(s, file, group, old ? "genes" : "features/id", &s->labels.ids, error) &&
           read_labels(s, file, group, "features/feature_type", &s->labels.types, error);
}

static bool read_tenx_h5(shard *s, parnmf_error *error) {
    SCOPED_BY(h5_close) h5_file file = {0};
    SCOPED_BY(names_free) name_list matrices = {0};
    if (!h5_open(s->comm, s->path, &file, error))
        return false;
    const char *group =
        list_matrices(&file, &matrices, error) ? choose_matrix(s, &matrices, error) : NULL;
    if (group)
        read_description(s, &file, group, error);
    if (!names_all_gather(s->comm, &s->column_names, error) ||
        !feature_labels_gather(s->comm, &s->labels, error))
        return false;
    names_make_unique(&s->column_names, error);
    if (!h5_exists(&file, "matrix"))
        shard_show_names(s, "genomes", &matrices);
    return h5_read_sparse(s, &file, group, false, error);
}

static int64_t read_size(shard *s, parnmf_error *error) {
    SCOPED_BY(h5_close) h5_file file = {0};
    SCOPED_BY(names_free) name_list matrices = {0};
    if (!h5_open(s->comm, s->path, &file, error) || !list_matrices(&file, &matrices, error))
        return 0;
    const char *group = choose_matrix(s, &matrices, error);
    return group && read_shape(s, &file, group, error) ? h5_count_entries(&file, group, error) : 0;
}

const matrix_format tenx_h5_format = {.name = "10x-h5",
                                      .title = "10x Genomics HDF5",
                                      .samples = "cells (barcodes)",
                                      .has_barcodes = true,
                                      .recognizes = recognizes,
                                      .read = read_tenx_h5,
                                      .read_size = read_size};
