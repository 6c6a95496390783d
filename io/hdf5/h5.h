/* Parallel HDF5 in the terms that the file formats need. Objects are named by path ("X/indptr";
 * "/" is the root), and every failure names the file and the object.
 *
 * Calls marked collective begin by agreeing on earlier failures, and end in agreement. The others
 * are local, and do nothing once `error` is set. So a run of calls needs one check, at the end. */
#pragma once

#include "base/integers.h"
#include "base/memory.h"
#include "base/names.h"

#include <hdf5.h>
#include <jansson.h>

/* Silences HDF5 and keeps it from closing a failed file at exit. Call it before MPI_Init. */
void h5_start(void);

/* `H5_SCOPED hid_t space = H5Screate(...)` closes any kind of handle; one below 1 is none. */
void h5_release(hid_t *handle);
#define H5_SCOPED SCOPED_BY(h5_release)

/* Files. Declare one as `SCOPED_BY(h5_close) h5_file file = {0}`, before its arrays. */

typedef struct {
    hid_t id;
    MPI_Comm comm;      /* MPI_COMM_SELF for a file that one rank uses alone */
    const char *path;   /* borrowed; what messages call the file */
    int descriptor;     /* of a file being written */
    bool unfinished;    /* created, and not yet through h5_finish */
    bool fixed_strings; /* store attributes' text inside the checksummed headers */
} h5_file;

/* Local. False for a file that is missing or is not HDF5. */
bool h5_is_hdf5(const char *path);

/* Collective. Opens for reading. */
bool h5_open(MPI_Comm comm, const char *path, h5_file *file, parnmf_error *error);

/* Collective. Creates a file at `location` (an output's `temporary`) that messages call `path`. */
bool h5_create(MPI_Comm comm, const char *location, const char *path, h5_file *file,
               parnmf_error *error);

/* Collective. Closes a created file, whose arrays must be closed, and syncs it to the disk. */
bool h5_finish(h5_file *file, parnmf_error *error);

/* Collective. Accepts {0}. An unfinished file is abandoned. */
void h5_close(h5_file *file);

/* True also of an object that cannot be read, so that it is not passed over in silence. */
bool h5_exists(const h5_file *file, const char *name);
bool h5_is_group(const h5_file *file, const char *name);

/* Appends the names of a group's members, in alphabetical order. */
bool h5_list(const h5_file *file, const char *group, name_list *members, parnmf_error *error);

/* Collective. Groups on the way to a new group or array are made as needed. */
bool h5_create_group(const h5_file *file, const char *name, parnmf_error *error);

/* Collective. Sets disk space aside for a range of the file, so that a full disk shows early. */
bool h5_reserve(const h5_file *file, range bytes, parnmf_error *error);

/* Records that `action` ("read", "write") failed on an object, with the cause; is false. The status
 * is PARNMF_IO_ERROR if the system failed, and PARNMF_BAD_INPUT if the file is at fault. */
bool h5_fail(const h5_file *file, const char *action, const char *name, parnmf_error *error);

/* Attributes, as JSON: booleans, integers, reals, strings, and flat arrays of one of those. */

/* Collective. Writes each member of the first rank's `values`. Each rank's is taken over.
 * A null is left out, a nested object is stored as JSON text, and NULL is a lack of memory. */
bool h5_write_attributes(const h5_file *file, const char *object, json_t *values,
                         parnmf_error *error);

/* A new object of all the attributes of those kinds, or NULL on failure. */
json_t *h5_read_attributes(const h5_file *file, const char *object, parnmf_error *error);

/* Arrays: datasets of up to two dimensions. `SCOPED_BY(h5_array_close) h5_array array = {0}`. */

typedef struct {
    hid_t id;
    const h5_file *file;
    char name[256];
    int dimensions;
    int64_t rows, cols; /* 1 along a dimension that it lacks */
    H5T_class_t kind;   /* H5T_INTEGER, H5T_FLOAT, H5T_STRING, ... */
    size_t element_size;
} h5_array;

enum { H5_VECTOR = -1 }; /* as `cols`: one dimension */

bool h5_array_open(const h5_file *file, const char *name, h5_array *array, parnmf_error *error);

/* Collective. Contiguous, of a type such as H5T_NATIVE_FLOAT. Every row must then be written. */
bool h5_array_create(const h5_file *file, const char *name, hid_t type, int64_t rows, int64_t cols,
                     h5_array *array, parnmf_error *error);

void h5_array_close(h5_array *array);

/* Local, of any size, empty too. `type` is that of `values`, which are dense and row-major. */
bool h5_read_rows(const h5_array *array, range rows, hid_t type, void *values, parnmf_error *error);
bool h5_write_rows(const h5_array *array, range rows, hid_t type, const void *values,
                   parnmf_error *error);
bool h5_read_block(const h5_array *array, range rows, range cols, hid_t type, void *values,
                   parnmf_error *error);
bool h5_write_block(const h5_array *array, range rows, range cols, hid_t type, const void *values,
                    parnmf_error *error);

/* Collective. Creates a small array and writes the first rank's `values` to it. */
bool h5_write_whole(const h5_file *file, const char *name, hid_t type, int64_t rows, int64_t cols,
                    const void *values, parnmf_error *error);

/* A whole array, which must have `count` elements, in new memory; NULL on failure. */
void *h5_read_whole(const h5_file *file, const char *name, hid_t type, int64_t count,
                    parnmf_error *error);

/* Names. */

/* A new type of UTF-8 text, of a size in bytes or H5T_VARIABLE. */
hid_t h5_string_type(size_t size);

/* Collective. An array of `count` fixed-length names. `longest` is the length of this rank's. */
bool h5_create_names(const h5_file *file, const char *name, int64_t count, int64_t longest,
                     h5_array *array, parnmf_error *error);

/* Writes some of its rows: the names from `first_name` on, or without a list those numbers. */
bool h5_write_name_run(const h5_array *array, range rows, const name_list *names,
                       int64_t first_name, parnmf_error *error);

/* Collective. Stacks the ranks' lists, in rank order, as one array of fixed-length UTF-8. */
bool h5_write_names(const h5_file *file, const char *name, const name_list *own,
                    parnmf_error *error);

/* Collective. The same for a list that every rank holds whole. */
bool h5_write_shared_names(const h5_file *file, const char *name, const name_list *all,
                           parnmf_error *error);

/* Appends a range of an array of fixed-length or variable-length strings. */
bool h5_read_names(const h5_array *array, range rows, name_list *names, parnmf_error *error);

/* The same for a member of an array of records. If that is absent or no string, there are none. */
bool h5_read_member_names(const h5_array *array, const char *member, range rows, name_list *names,
                          parnmf_error *error);
