#include "io/hdf5/h5_driver.h"

#include "comm/collective.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void h5_initialize(void) {
    H5_LOCK;
}

void h5_start(void) {
    H5dont_atexit();
    h5_initialize();
}

void h5_release(hid_t *handle) {
    if (*handle > 0) {
        H5_LOCK;
        H5Idec_ref(*handle);
    }
    *handle = 0;
}

/* What HDF5 says of its last failure. */
typedef struct {
    char text[200]; /* of the innermost function */
    bool no_memory, not_hdf5, unreadable;
} failure_cause;

static herr_t note_cause(unsigned depth, const H5E_error2_t *entry, void *context) {
    failure_cause *cause = context;
    if (depth > 0 || !entry->desc)
        return 0;
    snprintf(cause->text, sizeof cause->text, "%s", entry->desc);
    cause->no_memory = entry->min_num == H5E_NOSPACE || entry->min_num == H5E_CANTALLOC;
    cause->not_hdf5 = entry->min_num == H5E_NOTHDF5;
    cause->unreadable = entry->min_num == H5E_READERROR || entry->min_num == H5E_TRUNCATED;
    return 0;
}

static failure_cause last_failure(void) {
    failure_cause cause = {.text = "HDF5 gives no cause"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_cause, &cause);
    return cause;
}

static bool not_hdf5(const h5_file *file, parnmf_error *error) {
    return fail(error, PARNMF_BAD_INPUT, "%s: not an HDF5 file", file->path);
}

bool h5_fail(const h5_file *file, const char *action, const char *name, parnmf_error *error) {
    if (failed(error) || !pass_on(&file->storage->failure, error))
        return false;
    failure_cause cause = last_failure();
    if (cause.not_hdf5)
        return not_hdf5(file, error);
    parnmf_status status = cause.no_memory          ? PARNMF_NO_MEMORY
                           : file->storage->writing ? PARNMF_IO_ERROR
                                                    : PARNMF_BAD_INPUT;
    return fail(error, status, "%s: cannot %s %s%s: %s", file->path, action, name,
                cause.unreadable ? ", which is damaged or cut" : "", cause.text);
}

static bool attach(h5_file *file, parnmf_error *error) {
    H5_LOCK;
    H5_SCOPED hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    file->id = h5_attach(file->storage, access);
    return file->id > 0 ||
           h5_fail(file, file->storage->writing ? "create" : "open", "the file", error);
}

/* Merely opening a named pipe would disturb its writer. */
static bool open_storage(const h5_file *file, parnmf_error *error) {
    h5_storage *storage = file->storage;
    struct stat status;
    if (stat(file->path, &status) == 0 && !S_ISREG(status.st_mode))
        return not_hdf5(file, error);
    int descriptor = open_uncached(file->path, O_RDONLY);
    storage->file =
        (shared_file){.path = file->path, .is_open = descriptor >= 0, .descriptor = descriptor};
    if (descriptor >= 0 && fstat(descriptor, &status) == 0) {
        storage->size = status.st_size;
        storage->head_size = min64(status.st_size, H5_HEAD_BYTES);
        if (comm_rank(file->comm) > 0 ||
            read_at(descriptor, 0, storage->head, (size_t)storage->head_size))
            return true;
    }
    return fail(error, PARNMF_IO_ERROR, "%s: %s", file->path, strerror(errno));
}

static bool begin(MPI_Comm comm, const char *path, h5_file *file, parnmf_error *error) {
    h5_storage *storage = allocate_zeroed(1, sizeof *storage, error);
    *file = (h5_file){.comm = comm, .path = path, .storage = storage};
    return !failed(error);
}

/* The first rank reads the head, with the metadata, for all. */
bool h5_open(MPI_Comm comm, const char *path, h5_file *file, parnmf_error *error) {
    if (begin(comm, path, file, error))
        open_storage(file, error);
    if (!agree(comm, error))
        return false;
    if (all_reduce_int64(comm, file->storage->size, MPI_MAX) != file->storage->size)
        record_failure(error, PARNMF_IO_ERROR, "%s is not the same file on all nodes", path);
    if (!agree(comm, error))
        return false;
    broadcast(comm, 0, file->storage->head, file->storage->head_size, 1);
    attach(file, error);
    return agree(comm, error);
}

bool h5_create(MPI_Comm comm, char *temporary, const char *path, h5_file *file,
               parnmf_error *error) {
    begin(comm, path, file, error);
    if (!agree(comm, error))
        return false;
    file->storage->writing = true;
    if (shared_create(comm, temporary, path, &file->storage->file, error) && comm_rank(comm) == 0)
        attach(file, error);
    return agree(comm, error);
}

/* HDF5 writes the metadata as it closes the file, which must then have the stated length. */
static void write_metadata(h5_file *file, parnmf_error *error) {
    H5_LOCK;
    if (H5Fclose(file->id) < 0)
        h5_fail(file, "finish", "the file", error);
    file->id = 0;
    if (pass_on(&file->storage->failure, error) &&
        ftruncate(file->storage->file.descriptor, file->storage->size) != 0)
        cannot_write(file->path, error);
}

bool h5_finish(h5_file *file, parnmf_error *error) {
    if (!agree(file->comm, error))
        return false;
    if (comm_rank(file->comm) == 0)
        write_metadata(file, error);
    return shared_finish(&file->storage->file, true, error);
}

void h5_close(h5_file *file) {
    if (!file->storage)
        return;
    file->storage->failure.status = PARNMF_IO_ERROR; /* so that nothing more is written */
    h5_release(&file->id);
    h5_release(&file->storage->driver);
    shared_close(&file->storage->file);
    release(&file->storage);
}

bool h5_exists(const h5_file *file, const char *name) {
    H5_LOCK;
    H5_SCOPED hid_t object = H5Oopen(file->id, name, H5P_DEFAULT);
    if (object > 0)
        return true;
    failure_cause cause = last_failure();
    return cause.unreadable || cause.no_memory ||
           (file->storage && failed(&file->storage->failure));
}

bool h5_is_group(const h5_file *file, const char *name) {
    H5_LOCK;
    H5_SCOPED hid_t object = H5Oopen(file->id, name, H5P_DEFAULT);
    return object > 0 && H5Iget_type(object) == H5I_GROUP;
}

bool h5_list(const h5_file *file, const char *group, name_list *members, parnmf_error *error) {
    H5_LOCK;
    H5G_info_t info;
    if (failed(error) || H5Gget_info_by_name(file->id, group, &info, H5P_DEFAULT) < 0)
        return h5_fail(file, "list", group, error);
    for (hsize_t i = 0; i < info.nlinks && !failed(error); i++) {
        char name[1024];
        if (H5Lget_name_by_idx(file->id, group, H5_INDEX_NAME, H5_ITER_INC, i, name, sizeof name,
                               H5P_DEFAULT) < 0)
            return h5_fail(file, "list", group, error);
        names_append(members, name, strlen(name), error);
    }
    return !failed(error);
}

bool h5_create_group(const h5_file *file, const char *name, parnmf_error *error) {
    if (!failed(error) && comm_rank(file->comm) == 0) {
        H5_LOCK;
        H5_SCOPED hid_t links = H5Pcreate(H5P_LINK_CREATE);
        H5Pset_create_intermediate_group(links, true);
        H5_SCOPED hid_t group = H5Gcreate2(file->id, name, links, H5P_DEFAULT, H5P_DEFAULT);
        if (group < 0)
            h5_fail(file, "create", name, error);
    }
    return agree(file->comm, error);
}
