/* HDF5 files that all ranks read or write. Objects are named by path ("X/indptr"; "/" is the root),
 * and every failure names the file and the object.
 *
 * MPI-IO is not used. Each rank reads for itself. In a new file the first rank has HDF5 lay out the
 * arrays, and each rank writes its own rows straight to their offsets.
 *
 * Calls marked collective end in agreement on any failure, earlier ones included. The others
 * are local, and do nothing once `error` is set. So a run of calls needs one check, at the end. */
#pragma once

#include "base/integers.h"
#include "base/memory.h"
#include "base/names.h"

#include <hdf5.h>
#include <jansson.h>

/* Only for a program that owns its process, before MPI_Init. Turns off HDF5's clean-up at exit,
 * which prints complaints if a damaged file was read. */
void h5_start(void);

/* Names such as H5T_NATIVE_FLOAT expand to a call that starts HDF5. This one is safe in threads. */
void h5_initialize(void);
#undef H5OPEN
#define H5OPEN h5_initialize(),

/* Files. Declare one as `SCOPED_BY(h5_close) h5_file file = {0}`, before its arrays. */

typedef struct h5_storage h5_storage;

typedef struct {
    hid_t id;         /* in a new file, only the first rank has one */
    MPI_Comm comm;    /* MPI_COMM_SELF for a file that one rank uses alone */
    const char *path; /* borrowed; what messages call the file */
    h5_storage *storage;
    bool fixed_strings; /* store attributes' text inside the checksummed headers */
} h5_file;

/* Collective. Opens for reading. */
bool h5_open(MPI_Comm comm, const char *path, h5_file *file, parnmf_error *error);

/* Collective. Creates a file at an output's `temporary`, as shared_create does. */
bool h5_create(MPI_Comm comm, char *temporary, const char *path, h5_file *file,
               parnmf_error *error);

/* Collective. Closes a created file, whose arrays must be closed, and syncs it to the disk. */
bool h5_finish(h5_file *file, parnmf_error *error);

/* Local. Accepts {0}. An unfinished file is abandoned. */
void h5_close(h5_file *file);

/* Also true of an object that cannot be read: opening it will then say why. */
bool h5_exists(const h5_file *file, const char *name);
bool h5_is_group(const h5_file *file, const char *name);

/* Appends the names of a group's members, in alphabetical order. */
bool h5_list(const h5_file *file, const char *group, name_list *members, parnmf_error *error);

/* Collective. Missing parent groups are made too, as they are for a new array. */
bool h5_create_group(const h5_file *file, const char *name, parnmf_error *error);

/* Attributes, as JSON: booleans, integers, reals, strings, and flat arrays of one of those. */

/* Collective. Writes each member of the first rank's `values`, and releases every rank's. A null
 * member is left out, and a nested object is stored as JSON text. NULL means a lack of memory. */
bool h5_write_attributes(const h5_file *file, const char *object, json_t *values,
                         parnmf_error *error);

/* A new object of all the attributes of those kinds, or NULL on failure. */
json_t *h5_read_attributes(const h5_file *file, const char *object, parnmf_error *error);

/* Arrays: datasets of up to two dimensions. `SCOPED_BY(h5_array_close) h5_array array = {0}`. */

typedef struct {
    hid_t id, type;
    const h5_file *file;
    char name[256];
    int dimensions;
    int64_t rows, cols; /* 1 along a dimension that it lacks */
    H5T_class_t kind;   /* H5T_INTEGER, H5T_FLOAT, H5T_STRING, ... */
    size_t element_size;
    bool variable_length;           /* of a new array of names */
    int64_t chunk_rows, chunk_cols; /* 0 if it is contiguous */
    int64_t offset;                 /* in the file, of a new contiguous array */
} h5_array;

enum { H5_VECTOR = -1, H5_SCALAR = -2 }; /* as `cols`: one dimension, or none */

/* Refuses an array whose compression HDF5 cannot undo. */
bool h5_array_open(const h5_file *file, const char *name, h5_array *array, parnmf_error *error);

/* Collective. Contiguous, of a type such as H5T_NATIVE_FLOAT. Every row must then be written. */
bool h5_array_create(const h5_file *file, const char *name, hid_t type, int64_t rows, int64_t cols,
                     h5_array *array, parnmf_error *error);

/* Collective. An array in compressed chunks, for h5_write_chunk. What is not written reads as 0. */
bool h5_array_create_chunked(const h5_file *file, const char *name, hid_t type, int64_t rows,
                             int64_t cols, int64_t chunk_rows, int64_t chunk_cols, h5_array *array,
                             parnmf_error *error);

void h5_array_close(h5_array *array);

/* Local. A block may have any size, or be empty. `type` is that of `values`, which are dense and
 * row-major. */
bool h5_read_rows(const h5_array *array, range rows, hid_t type, void *values, parnmf_error *error);
bool h5_write_rows(const h5_array *array, range rows, hid_t type, const void *values,
                   parnmf_error *error);
bool h5_read_block(const h5_array *array, range rows, range cols, hid_t type, void *values,
                   parnmf_error *error);
bool h5_write_block(const h5_array *array, range rows, range cols, hid_t type, const void *values,
                    parnmf_error *error);

/* Collective. Each rank compresses and writes one whole chunk, in the array's type, whose first
 * element is at (row, col); or none, if `values` is NULL. */
bool h5_write_chunk(const h5_array *array, int64_t row, int64_t col, const void *values,
                    parnmf_error *error);

/* Collective. Creates an array and writes the first rank's `values` to it. A long vector that is
 * mostly one value, as the weights of hashed columns are, is compressed. */
bool h5_write_whole(const h5_file *file, const char *name, hid_t type, int64_t rows, int64_t cols,
                    const void *values, parnmf_error *error);

/* A whole array, which must have `count` elements, in new memory; NULL on failure. */
void *h5_read_whole(const h5_file *file, const char *name, hid_t type, int64_t count,
                    parnmf_error *error);

/* The same for doubles, into `values`. */
bool h5_read_numbers(const h5_file *file, const char *name, int64_t count, double *values,
                     parnmf_error *error);

/* Names. */

/* Collective. A single string, which is the same on every rank. */
bool h5_write_text(const h5_file *file, const char *name, const char *text, parnmf_error *error);

/* What `count` names take in a file. They are padded to the longest, so that every rank can write
 * its own, unless that wastes much room: then they are strings of variable length. */
double h5_name_bytes(int64_t count, name_lengths all);

/* Collective. An array of `count` names, of which this rank has some. */
bool h5_create_names(const h5_file *file, const char *name, int64_t count, name_lengths own,
                     h5_array *array, parnmf_error *error);

/* Collective, but it does not agree. Each rank writes some rows, or none: the names from
 * `first_name` on, or without a list those numbers. */
bool h5_write_name_run(const h5_array *array, range rows, const name_list *names,
                       int64_t first_name, parnmf_error *error);

/* Collective. Stacks the ranks' lists, in rank order, as one array of UTF-8. */
bool h5_write_names(const h5_file *file, const char *name, const name_list *own,
                    parnmf_error *error);

/* Collective. The same for a list that every rank holds whole. */
bool h5_write_shared_names(const h5_file *file, const char *name, const name_list *all,
                           parnmf_error *error);

/* Appends a range of an array of fixed-length or variable-length strings. */
bool h5_read_names(const h5_array *array, range rows, name_list *names, parnmf_error *error);

/* The same for one member of an array of records. It appends none unless that is a string. */
bool h5_read_member_names(const h5_array *array, const char *member, range rows, name_list *names,
                          parnmf_error *error);

/* Appends all of such an array, if the file has it. */
bool h5_read_list(const h5_file *file, const char *name, name_list *list, parnmf_error *error);
