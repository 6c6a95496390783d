#include "io/hdf5/h5.h"

#include "comm/collective.h"
#include "io/hdf5/h5_header_writes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CAUSE_SIZE = 200 };

void h5_start(void) {
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

void h5_release(hid_t *handle) {
    if (*handle > 0)
        H5Idec_ref(*handle);
    *handle = 0;
}

/* What HDF5 says of its last failure. */
typedef struct {
    char text[CAUSE_SIZE];
    bool of_system; /* the disk failed, so the file itself may be sound */
    bool of_reading;
} failure_cause;

static herr_t note_innermost(unsigned depth, const H5E_error2_t *entry, void *context) {
    failure_cause *cause = context;
    if (depth > 0 || !entry->desc)
        return 0;
    const char *number = strstr(entry->desc, "errno = ");
    const char *from_mpi = strstr(entry->desc, "MPI_ERR_");
    if (number)
        snprintf(cause->text, CAUSE_SIZE, "%s",
                 strerror((int)strtol(strchr(number, '=') + 1, NULL, 10)));
    else if (from_mpi)
        snprintf(cause->text, CAUSE_SIZE, "%.*s", (int)strcspn(from_mpi, "'\n"), from_mpi);
    else
        snprintf(cause->text, CAUSE_SIZE, "%s", entry->desc);
    cause->of_system = number || from_mpi;
    cause->of_reading = entry->min_num == H5E_READERROR;
    return 0;
}

static failure_cause last_failure(void) {
    failure_cause cause = {"HDF5 gives no cause"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_innermost, &cause);
    return cause;
}

bool h5_fail(const h5_file *file, const char *action, const char *name, parnmf_error *error) {
    failure_cause cause = last_failure();
    return fail(error, cause.of_system ? PARNMF_IO_ERROR : PARNMF_BAD_INPUT, "%s: cannot %s %s: %s",
                file->path, action, name, cause.text);
}

static bool system_failure(const h5_file *file, int code, parnmf_error *error) {
    return fail(error, PARNMF_IO_ERROR, "%s: %s", file->path, strerror(code));
}

/* HDF5's own locks fail on some cluster file systems, and outputs are renamed into place anyway.
 * Without the sieve, a write fails when it is made and not when its array is closed. */
static hid_t access_properties(MPI_Comm comm) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    H5Pset_sieve_buf_size(access, 0);
    if (comm_size(comm) > 1)
        H5Pset_fapl_mpio(access, comm, MPI_INFO_NULL);
    return access;
}

bool h5_is_hdf5(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
#if H5_VERSION_GE(1, 12, 0)
    H5_SCOPED hid_t access = access_properties(MPI_COMM_SELF);
    return H5Fis_accessible(path, access) > 0;
#else
    return H5Fis_hdf5(path) > 0;
#endif
}

static bool open_on(MPI_Comm comm, h5_file *file, parnmf_error *error) {
    H5_SCOPED hid_t access = access_properties(comm);
    file->id = H5Fopen(file->path, H5F_ACC_RDONLY, access);
    return file->id > 0 ||
           h5_fail(file, "open", "this HDF5 file, which may be damaged or cut", error);
}

/* MPI-IO can hang when it fails on some ranks only, so what can go wrong is tried without it. */
static bool probe(h5_file *file, parnmf_error *error) {
    struct stat status;
    if (access(file->path, R_OK) != 0 || stat(file->path, &status) != 0)
        return system_failure(file, errno, error);
    if (!S_ISREG(status.st_mode))
        return fail(error, PARNMF_BAD_INPUT, "%s: not an HDF5 file", file->path);
    if (comm_rank(file->comm) > 0)
        return true;
    parnmf_error opening = {0};
    if (open_on(MPI_COMM_SELF, file, &opening))
        return true;
    if (opening.status == PARNMF_IO_ERROR || h5_is_hdf5(file->path))
        return fail(error, opening.status, "%s", opening.message);
    return fail(error, PARNMF_BAD_INPUT, "%s: not an HDF5 file", file->path);
}

bool h5_open(MPI_Comm comm, const char *path, h5_file *file, parnmf_error *error) {
    *file = (h5_file){.comm = comm, .path = path};
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    if (!failed(error))
        probe(file, error);
    if (comm_size(comm) > 1) {
        h5_release(&file->id);
        if (agree(comm, error))
            open_on(comm, file, error);
    }
    return agree(comm, error);
}

static bool open_descriptor(h5_file *file, const char *location, int flags, parnmf_error *error) {
    file->descriptor = open(location, O_RDWR | O_CLOEXEC | flags, 0666);
    file->unfinished = file->descriptor >= 0;
    if (!file->unfinished && errno == ENOENT && !flags)
        return fail(error, PARNMF_IO_ERROR,
                    "%s: rank %d does not see this folder's files; write "
                    "to a file system that all nodes share",
                    file->path, comm_rank(file->comm));
    return file->unfinished || system_failure(file, errno, error);
}

/* Where the file system cannot set space aside, a full disk shows when it is written to. */
bool h5_reserve(const h5_file *file, range bytes, parnmf_error *error) {
    if (!failed(error) && comm_rank(file->comm) == 0 && bytes.count > 0 &&
        fallocate(file->descriptor, 0, bytes.first, bytes.count) != 0 &&
        (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
        system_failure(file, errno, error);
    return agree(file->comm, error);
}

static void check_header_writes(const h5_file *file, parnmf_error *error) {
    char cause[MPI_MAX_ERROR_STRING];
    int code = release_write_failures(), length = 0;
    if (code != MPI_SUCCESS && MPI_Error_string(code, cause, &length) == MPI_SUCCESS)
        record_failure(error, PARNMF_IO_ERROR, "%s: cannot write its headers: %s", file->path,
                       cause);
}

bool h5_create(MPI_Comm comm, const char *location, const char *path, h5_file *file,
               parnmf_error *error) {
    *file = (h5_file){.comm = comm, .path = path};
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    bool first = comm_rank(comm) == 0;
    if (first && !failed(error))
        open_descriptor(file, location, O_CREAT | O_TRUNC, error);
    if (agree(comm, error) && !first)
        open_descriptor(file, location, 0, error);
    if (!agree(comm, error))
        return false;
    H5_SCOPED hid_t access = access_properties(comm);
    /* The 1.8 format is the first whose headers have checksums. */
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    hold_write_failures();
    file->id = H5Fcreate(location, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    if (file->id < 0)
        h5_fail(file, "create", "the file", error);
    check_header_writes(file, error);
    return agree(comm, error);
}

static bool sync_to_disk(const h5_file *file, parnmf_error *error) {
    if (fsync(file->descriptor) != 0 && errno != EINVAL)
        system_failure(file, errno, error);
    return agree(file->comm, error);
}

bool h5_finish(h5_file *file, parnmf_error *error) {
    if (!agree(file->comm, error))
        return false;
    hold_write_failures();
    if (H5Fclose(file->id) < 0)
        h5_fail(file, "finish", "the file", error);
    check_header_writes(file, error);
    bool synced = sync_to_disk(file, error);
    h5_close(file);
    return synced;
}

/* Closing an unfinished file would write to a disk that has just failed. */
void h5_close(h5_file *file) {
    if (file->unfinished)
        close(file->descriptor);
    else
        h5_release(&file->id);
    file->id = 0;
    file->unfinished = false;
}

bool h5_exists(const h5_file *file, const char *name) {
    H5_SCOPED hid_t object = H5Oopen(file->id, name, H5P_DEFAULT);
    if (object > 0)
        return true;
    failure_cause cause = last_failure();
    return cause.of_system || cause.of_reading;
}

bool h5_is_group(const h5_file *file, const char *name) {
    H5_SCOPED hid_t object = H5Oopen(file->id, name, H5P_DEFAULT);
    return object > 0 && H5Iget_type(object) == H5I_GROUP;
}

bool h5_list(const h5_file *file, const char *group, name_list *members, parnmf_error *error) {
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
    if (!agree(file->comm, error))
        return false;
    H5_SCOPED hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, true);
    H5_SCOPED hid_t group = H5Gcreate2(file->id, name, links, H5P_DEFAULT, H5P_DEFAULT);
    if (group < 0)
        h5_fail(file, "create", name, error);
    return agree(file->comm, error);
}
