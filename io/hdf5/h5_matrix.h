/* Matrices in HDF5 files that others wrote. Nothing that such a file declares is trusted until it
 * has been seen to store as much. */
#pragma once

#include "io/hdf5/h5.h"
#include "io/reading/reader.h"

/* Local. Whether a file is HDF5 and `test` holds for it. One that cannot be opened matches too, so
 * that reading it says why. */
bool h5_head_matches(const file_head *head, bool (*test)(const h5_file *file));

/* Local. Opens GROUP/MEMBER, or GROUP if `member` is NULL, and checks that all of it is stored. */
bool h5_open_stored(const h5_file *file, const char *group, const char *member, h5_array *array,
                    parnmf_error *error);

/* Collective. Reads a group of data, indices and indptr into a shard whose shape is set. */
bool h5_read_sparse(shard *s, const h5_file *file, const char *group, bool by_column,
                    parnmf_error *error);

/* Local. How many entries such a group has; 0 on failure. */
int64_t h5_count_entries(const h5_file *file, const char *group, parnmf_error *error);

/* Local. Reads this rank's share of the rows of a dense matrix into a shard of its shape. */
bool h5_read_dense(shard *s, const h5_array *matrix, parnmf_error *error);

/* Local. `names` is one of the shard's lists. Checks that an array has an entry for each of its
 * rows or columns, and gives the part that this rank reads. Lists of columns are then to be
 * gathered. */
bool h5_axis_share(const shard *s, const h5_array *array, const name_list *names, range *part,
                   parnmf_error *error);

/* Local. Reads that part. `member` picks a field of an array of records, and may be NULL. */
bool h5_read_axis_names(const shard *s, const h5_array *array, const char *member, name_list *names,
                        parnmf_error *error);

/* Adds a list of names to what `info` shows. */
void shard_show_names(const shard *s, const char *key, const name_list *names);
