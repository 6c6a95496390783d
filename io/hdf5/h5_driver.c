#include "io/hdf5/h5_driver.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int depth;
static _Thread_local H5E_auto2_t hosts_printer;
static _Thread_local void *hosts_stream;

int h5_lock(void) {
    if (depth++ == 0) {
        pthread_mutex_lock(&mutex);
        H5Eget_auto2(H5E_DEFAULT, &hosts_printer, &hosts_stream);
        H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    }
    return depth;
}

void h5_unlock(const int *held) {
    depth = *held - 1;
    if (depth == 0) {
        H5Eset_auto2(H5E_DEFAULT, hosts_printer, hosts_stream);
        pthread_mutex_unlock(&mutex);
    }
}

/* The storage's file, or one that it names in an external link. */
typedef struct {
    H5FD_t public;
    h5_storage *storage;
    bool linked;
    int descriptor;
    haddr_t allocated, size; /* HDF5's "end of address space" and "end of file" */
} driver_file;

static H5FD_t *open_file(const char *name, unsigned flags, hid_t access, haddr_t limit) {
    (void)flags, (void)limit;
    h5_storage *storage = *(h5_storage *const *)H5Pget_driver_info(access);
    bool linked = strcmp(name, storage->file.path) != 0;
    int descriptor = linked ? open_uncached(name, O_RDONLY) : storage->file.descriptor;
    driver_file *file = descriptor < 0 ? NULL : allocate(1, sizeof *file, &storage->failure);
    if (file)
        *file = (driver_file){.storage = storage,
                              .linked = linked,
                              .descriptor = descriptor,
                              .size = (haddr_t)max64(0, lseek(descriptor, 0, SEEK_END))};
    else if (linked && descriptor >= 0)
        close(descriptor);
    return (H5FD_t *)file;
}

static herr_t close_file(H5FD_t *public) {
    driver_file *file = (driver_file *)public;
    if (file->linked)
        close(file->descriptor);
    free(file);
    return 0;
}

/* What HDF5 hands to open_file when it follows a link. */
static void *copy_access(H5FD_t *file) {
    h5_storage **copy = H5allocate_memory(sizeof(h5_storage *), false);
    if (copy)
        *copy = ((driver_file *)file)->storage;
    return copy;
}

static herr_t get_features(const H5FD_t *file, unsigned long *features) {
    (void)file;
    *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA;
    return 0;
}

static haddr_t get_allocated(const H5FD_t *file, H5FD_mem_t kind) {
    (void)kind;
    return ((const driver_file *)file)->allocated;
}

static herr_t set_allocated(H5FD_t *public, H5FD_mem_t kind, haddr_t end) {
    (void)kind;
    driver_file *file = (driver_file *)public;
    file->allocated = end;
    if (file->storage->writing)
        file->storage->size = (int64_t)end;
    return 0;
}

static haddr_t get_size(const H5FD_t *file, H5FD_mem_t kind) {
    (void)kind;
    return ((const driver_file *)file)->size;
}

/* HDF5 expects zeros beyond the end of the file. */
static herr_t read_bytes(H5FD_t *public, H5FD_mem_t kind, hid_t transfer, haddr_t at, size_t count,
                         void *bytes) {
    (void)transfer;
    const driver_file *file = (driver_file *)public;
    h5_storage *storage = file->storage;
    size_t stored = at >= file->size ? 0 : count < file->size - at ? count : file->size - at;
    memset((char *)bytes + stored, 0, count - stored);
    if (kind != H5FD_MEM_DRAW && !file->linked && stored > 0 &&
        at + stored <= (haddr_t)storage->head_size)
        memcpy(bytes, storage->head + at, stored);
    else if (!read_at(file->descriptor, (int64_t)at, bytes, stored)) {
        record_failure(&storage->failure, PARNMF_IO_ERROR, "cannot read %s: %s", storage->file.path,
                       strerror(errno));
        return -1;
    }
    return 0;
}

static herr_t write_bytes(H5FD_t *public, H5FD_mem_t kind, hid_t transfer, haddr_t at, size_t count,
                          const void *bytes) {
    (void)kind, (void)transfer;
    driver_file *file = (driver_file *)public;
    h5_storage *storage = file->storage;
    if (bytes == storage->placeholder)
        storage->placed = (int64_t)at;
    else if (shared_write(&storage->file, (int64_t)at, bytes, count, &storage->failure))
        file->size = (haddr_t)max64((int64_t)file->size, (int64_t)(at + count));
    return 0;
}

static const H5FD_class_t driver = {
#ifdef H5FD_CLASS_VERSION
    .version = H5FD_CLASS_VERSION,
    .value = H5_VFD_RESERVED + 1, /* of those that HDF5 leaves free; no file records it */
#endif
    .name = "parnmf",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_STRONG,
    .fapl_size = sizeof(h5_storage *),
    .fapl_get = copy_access,
    .open = open_file,
    .close = close_file,
    .query = get_features,
    .get_eoa = get_allocated,
    .set_eoa = set_allocated,
    .get_eof = get_size,
    .read = read_bytes,
    .write = write_bytes,
    .fl_map = H5FD_FLMAP_DICHOTOMY};

hid_t h5_attach(h5_storage *storage, hid_t access) {
    storage->driver = H5FDregister(&driver);
    if (H5Pset_driver(access, storage->driver, &storage) < 0)
        return -1;
    if (!storage->writing)
        return H5Fopen(storage->file.path, H5F_ACC_RDONLY, access);
    /* The 1.8 format is the first whose headers have checksums. */
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    H5Pset_meta_block_size(access, H5_HEAD_BYTES);
    return H5Fcreate(storage->file.path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
}
