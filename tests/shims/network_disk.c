/* Preloaded, it makes the files under DISK_PATH behave as on a network file system whose locks
 * fail. DISK_KIND is one of:
 *
 *     nfs       it says that it is NFS. Without O_DIRECT, a write wipes the rest of its pages, as
 *               a client with a stale cache would. Ranks but the first see no new name until they
 *               open its folder.
 *     lossy     it loses what ranks but the first write, and says nothing
 *     unshared  ranks but the first see none of its files
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

enum { PAGE = 4096, MOST_DESCRIPTORS = 1024 };

static bool on_disk[MOST_DESCRIPTORS], direct[MOST_DESCRIPTORS], names_are_fresh;

static bool disk_is(const char *kind) {
    const char *chosen = getenv("DISK_KIND");
    return chosen && strcmp(chosen, kind) == 0;
}

static bool first_rank(void) {
    const char *rank = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    return !rank || strcmp(rank, "0") == 0;
}

static bool is_on_disk(int descriptor) {
    return descriptor >= 0 && descriptor < MOST_DESCRIPTORS && on_disk[descriptor];
}

static int refuse(int code) {
    errno = code;
    return -1;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, clang-analyzer-valist.*)

int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    const char *disk = getenv("DISK_PATH");
    bool here = disk && strncmp(path, disk, strlen(disk)) == 0;
    if (here && !first_rank()) {
        bool seen = names_are_fresh || (flags & O_DIRECTORY) || !disk_is("nfs");
        names_are_fresh = flags & O_DIRECTORY;
        if (!seen || disk_is("unshared"))
            return refuse(ENOENT);
    }
    int descriptor = NEXT(open)(path, flags, mode);
    if (descriptor >= 0 && descriptor < MOST_DESCRIPTORS) {
        on_disk[descriptor] = here;
        direct[descriptor] = false;
    }
    return descriptor;
}

int close(int descriptor) {
    if (is_on_disk(descriptor))
        on_disk[descriptor] = false;
    return NEXT(close)(descriptor);
}

int fstatfs(int descriptor, struct statfs *system) {
    int status = NEXT(fstatfs)(descriptor, system);
    if (is_on_disk(descriptor) && disk_is("nfs"))
        system->f_type = NFS_SUPER_MAGIC;
    return status;
}

int fcntl(int descriptor, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    long argument = va_arg(arguments, long);
    va_end(arguments);
    if (is_on_disk(descriptor) && (command == F_SETLK || command == F_SETLKW))
        return refuse(ENOLCK);
    if (!is_on_disk(descriptor) || command != F_SETFL)
        return NEXT(fcntl)(descriptor, command, argument);
    direct[descriptor] = argument & O_DIRECT;
    return 0;
}

int flock(int descriptor, int operation) {
    return is_on_disk(descriptor) ? refuse(ENOLCK) : NEXT(flock)(descriptor, operation);
}

/* It takes at most a page at a time, as any system may. */
ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t at) {
    static const char zeros[PAGE];
    if (!is_on_disk(descriptor))
        return NEXT(pwrite)(descriptor, bytes, count, at);
    if (disk_is("lossy") && !first_rank())
        return (ssize_t)count;
    if (disk_is("nfs") && !direct[descriptor])
        NEXT(pwrite)(descriptor, zeros, PAGE, at - at % PAGE);
    return NEXT(pwrite)(descriptor, bytes, count < PAGE ? count : PAGE, at);
}

/* Some builds of HDF5 compile their users with _FILE_OFFSET_BITS=64. */
int open64(const char *path, int flags, ...) __attribute__((alias("open")));
int fcntl64(int descriptor, int command, ...) __attribute__((alias("fcntl")));
int fstatfs64(int descriptor, struct statfs64 *system) {
    return fstatfs(descriptor, (struct statfs *)system);
}
ssize_t pwrite64(int descriptor, const void *bytes, size_t count, off64_t at)
    __attribute__((alias("pwrite")));

// NOLINTEND(readability-inconsistent-declaration-parameter-name, clang-analyzer-valist.*)
