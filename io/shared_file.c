#include "io/shared_file.h"

#include "comm/collective.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/vfs.h>
#include <unistd.h>

bool cannot_write(const char *path, parnmf_error *error) {
    return fail(error, PARNMF_IO_ERROR, "cannot write %s: %s", path, strerror(errno));
}

/* Opening a folder makes an NFS client check its cached names against the server. */
int open_uncached(const char *path, int flags) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        close(folder);
    return open(path, flags | O_CLOEXEC, 0666);
}

/* An NFS client writes back whole pages of its cache, which would undo what another node wrote to
 * the same page. With O_DIRECT it sends just the bytes given, at any alignment. The parallel file
 * systems keep their caches coherent themselves. */
static bool bypass_nfs_cache(const shared_file *file) {
    struct statfs system;
    return comm_size(file->comm) == 1 || fstatfs(file->descriptor, &system) != 0 ||
           system.f_type != NFS_SUPER_MAGIC || fcntl(file->descriptor, F_SETFL, O_DIRECT) == 0;
}

static void open_on_rank(shared_file *file, const char *temporary, parnmf_error *error) {
    int rank = comm_rank(file->comm);
    file->descriptor = open_uncached(temporary, rank == 0 ? O_RDWR | O_CREAT | O_EXCL : O_WRONLY);
    file->is_open = file->descriptor >= 0;
    if (!file->is_open && errno == ENOENT && rank > 0)
        record_failure(error, PARNMF_IO_ERROR,
                       "cannot write %s: rank %d does not see this folder's files; write to a file "
                       "system that all nodes share",
                       file->path, rank);
    else if (!file->is_open || !bypass_nfs_cache(file))
        cannot_write(file->path, error);
}

/* The name changes in place, and only while no file has it: a signal handler may unlink it at any
 * moment. */
bool shared_create(MPI_Comm comm, char *temporary, const char *path, shared_file *file,
                   parnmf_error *error) {
    *file = (shared_file){.comm = comm, .path = path};
    bool first = comm_rank(comm) == 0;
    char *digits = temporary + strlen(temporary) - TEMPORARY_DIGITS;
    if (first && !failed(error)) {
        uint32_t bits = 0;
        unlink(temporary);
        if (getentropy(&bits, sizeof bits) != 0)
            cannot_write(path, error);
        for (int i = 0; i < TEMPORARY_DIGITS; i++, bits /= 16)
            digits[i] = "0123456789abcdef"[bits % 16];
        open_on_rank(file, temporary, error);
    }
    broadcast(comm, 0, digits, TEMPORARY_DIGITS, 1);
    if (agree(comm, error) && !first)
        open_on_rank(file, temporary, error);
    return agree(comm, error);
}

/* The system may move fewer bytes than asked. A file that ends early has been cut meanwhile. */
static bool transfer(int descriptor, int64_t offset, char *bytes, size_t count, bool writing) {
    for (size_t done = 0; done < count;) {
        off_t at = offset + (off_t)done;
        ssize_t moved = writing ? pwrite(descriptor, bytes + done, count - done, at)
                                : pread(descriptor, bytes + done, count - done, at);
        if (moved == 0)
            errno = EIO;
        if (moved > 0)
            done += (size_t)moved;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool read_at(int descriptor, int64_t offset, void *bytes, size_t count) {
    return transfer(descriptor, offset, bytes, count, false);
}

bool shared_write(const shared_file *file, int64_t offset, const void *bytes, size_t count,
                  parnmf_error *error) {
    return !failed(error) && (transfer(file->descriptor, offset, (char *)bytes, count, true) ||
                              cannot_write(file->path, error));
}

/* A network file system may report a failed write only now. */
bool shared_finish(shared_file *file, bool durable, parnmf_error *error) {
    if (durable && !failed(error) && fsync(file->descriptor) != 0 && errno != EINVAL)
        cannot_write(file->path, error);
    if (file->is_open && close(file->descriptor) != 0)
        cannot_write(file->path, error);
    file->is_open = false;
    return agree(file->comm, error);
}

void shared_close(shared_file *file) {
    if (file->is_open)
        close(file->descriptor);
    file->is_open = false;
}
