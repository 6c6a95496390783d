/* What lies between parnmf and libhdf5, for this folder alone: a lock, and a file driver.
 *
 * With our own driver HDF5 never touches the file system. So it takes no file locks, shares nothing
 * with a host program that has the same file open, and never learns of a failed write, after which
 * it could not close the file. A failure of the system is kept apart from a fault in the file. */
#pragma once

#include "io/hdf5/h5.h"
#include "io/shared_file.h"

/* `H5_LOCK;` must precede every call of HDF5, which is seldom built for threads. It holds to the
 * end of the scope, may be nested, and silences HDF5 meanwhile. Call no collective under it. */
int h5_lock(void);
void h5_unlock(const int *held);
#define H5_LOCK SCOPED_BY(h5_unlock) const int h5_held = h5_lock()

/* `H5_SCOPED hid_t space = H5Screate(...)` closes any kind of handle; one below 1 is none. */
void h5_release(hid_t *handle);
#define H5_SCOPED SCOPED_BY(h5_release)

/* Refuses an array with a filter that HDF5 cannot undo. HDF5 is taught h5py's LZF if need be. */
bool h5_check_filters(const h5_array *array, parnmf_error *error);

/* A new type of UTF-8 text, of a size in bytes or H5T_VARIABLE. */
hid_t h5_string_type(size_t size);

static inline size_t h5_chunk_bytes(const h5_array *array) {
    return (size_t)array->chunk_rows * (size_t)array->chunk_cols * array->element_size;
}

/* A new file begins with a block of this size for its metadata. A model needs no more. */
enum { H5_HEAD_BYTES = 16 << 10 };

struct h5_storage {
    shared_file file;
    bool writing;
    int64_t size;         /* of the file so far */
    parnmf_error failure; /* the system's first; nothing is written after it */
    hid_t driver;
    const void *placeholder; /* HDF5's write of this buffer is not made... */
    int64_t placed;          /* ...and this takes its offset */
    int64_t head_size;
    char head[H5_HEAD_BYTES]; /* when reading: the file's first bytes, from the first rank */
};

/* Has HDF5 open or create the file whose descriptor the storage holds, through a new list of
 * access properties. Negative on failure. */
hid_t h5_attach(h5_storage *storage, hid_t access);

/* Records that `action` ("read", "create") failed on an object, with the cause, and is false. Only
 * a fault in the file is PARNMF_BAD_INPUT. Call it straight after the failure, under its lock. */
bool h5_fail(const h5_file *file, const char *action, const char *name, parnmf_error *error);
