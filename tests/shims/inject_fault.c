/* Preloaded, it makes one call of one rank go wrong.
 *
 *     FAULT_CALLS  the calls to count: allocate, read, write, sync, rename, or trial, which is the
 *                  write of one byte with which an output is tried
 *     FAULT_PATH   of calls on files, count only those whose path contains this
 *     FAULT_RANK   the rank (default: 0)
 *     FAULT_AT     which call, from 1. Reads and writes go on failing, as on a broken disk.
 *     FAULT_SIGNAL send the process this signal in place of the failure
 *     FAULT_ONCE   a file that is made when the signal is sent; none is sent if it exists
 *     FAULT_TALLY  a file that takes the number of calls at exit
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static const char *kind = "", *path_part = "";
static long fault_at, signal_number;
static atomic_long calls;

static long number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void configure(void) {
    if (strcmp(program_invocation_short_name, "parnmf") != 0 || !getenv("FAULT_CALLS") ||
        number_in(getenv("PMIX_RANK") ? "PMIX_RANK" : "PMI_RANK") != number_in("FAULT_RANK"))
        return;
    kind = getenv("FAULT_CALLS");
    path_part = getenv("FAULT_PATH") ? getenv("FAULT_PATH") : "";
    fault_at = number_in("FAULT_AT");
    signal_number = number_in("FAULT_SIGNAL");
}

__attribute__((destructor)) static void write_tally(void) {
    const char *path = getenv("FAULT_TALLY");
    FILE *tally = *kind && path ? fopen(path, "we") : NULL;
    if (tally) {
        fprintf(tally, "%ld\n", (long)calls);
        fclose(tally);
    }
}

static bool first_time(void) {
    const char *marker = getenv("FAULT_ONCE");
    return !marker || mknod(marker, S_IFREG | 0666, 0) == 0;
}

static bool strikes(bool lasting, int code) {
    long call = ++calls;
    if (signal_number && call == fault_at && first_time())
        kill(getpid(), (int)signal_number);
    if (signal_number || !fault_at || (lasting ? call < fault_at : call != fault_at))
        return false;
    errno = code;
    return true;
}

/* Only parnmf's own allocations: MPI's and HDF5's are beyond its control. */
static bool allocation_fails(const void *caller) {
    Dl_info place;
    return strcmp(kind, "allocate") == 0 && dladdr(caller, &place) &&
           strstr(basename(place.dli_fname), "parnmf") && strikes(false, ENOMEM);
}

static bool path_fails(const char *call, const char *path) {
    return strcmp(kind, call) == 0 && strstr(path, path_part) && strikes(true, EIO);
}

static bool file_fails(const char *call, int descriptor) {
    if (strcmp(kind, call) != 0)
        return false;
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && path_fails(call, path);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

void *aligned_alloc(size_t alignment, size_t size) {
    return allocation_fails(__builtin_return_address(0)) ? NULL
                                                         : NEXT(aligned_alloc)(alignment, size);
}

void *reallocarray(void *array, size_t count, size_t size) {
    return allocation_fails(__builtin_return_address(0)) ? NULL
                                                         : NEXT(reallocarray)(array, count, size);
}

ssize_t read(int descriptor, void *bytes, size_t count) {
    return file_fails("read", descriptor) ? -1 : NEXT(read)(descriptor, bytes, count);
}

ssize_t pread(int descriptor, void *bytes, size_t count, off_t at) {
    return file_fails("read", descriptor) ? -1 : NEXT(pread)(descriptor, bytes, count, at);
}

ssize_t pread64(int descriptor, void *bytes, size_t count, off64_t at) {
    return file_fails("read", descriptor) ? -1 : NEXT(pread64)(descriptor, bytes, count, at);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t at) {
    return file_fails(count == 1 ? "trial" : "write", descriptor)
               ? -1
               : NEXT(pwrite)(descriptor, bytes, count, at);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t count, off64_t at) {
    return pwrite(descriptor, bytes, count, at);
}

int fsync(int descriptor) {
    return file_fails("sync", descriptor) ? -1 : NEXT(fsync)(descriptor);
}

int rename(const char *from, const char *to) {
    return path_fails("rename", to) ? -1 : NEXT(rename)(from, to);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
