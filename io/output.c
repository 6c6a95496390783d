#include "io/output.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/shared_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The ranks of a killed job outlive their launcher by a moment, so a held lock is tried again. */
enum { LOCK_TRIES = 150, LOCK_PAUSE_MICROSECONDS = 20000 };

enum { MOST_LINKS = 40 }; /* as in Linux */

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* The length of the folder in a path, with its last slash. */
static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

char *hidden_beside(const char *path, const char *suffix, parnmf_error *error) {
    int folder = folder_length(path);
    return format_text(error, "%.*s.%s.%s", folder, path, path + folder, suffix);
}

char *path_beside(const char *file, const char *path, parnmf_error *error) {
    return format_text(error, "%.*s%s", *path == '/' ? 0 : folder_length(file), file, path);
}

/* The path with links followed, in a new string. Unlike realpath, it needs no file at the end. */
static char *follow_links(const char *path, parnmf_error *error) {
    char *place = format_text(error, "%s", path), link[PATH_MAX];
    for (int hops = 0; place && hops < MOST_LINKS; hops++) {
        int length = (int)readlink(place, link, sizeof link - 1);
        if (length <= 0)
            break;
        link[length] = '\0';
        char *next = path_beside(place, link, error);
        free(place);
        place = next;
    }
    return place;
}

/* A file system without locks cannot refuse one. A holder removes the file before it unlocks, so a
 * lock counts only if its file still has the name. */
static bool holds_lock(const output *out) {
    struct stat opened, named;
    if (flock(out->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return false;
    return fstat(out->lock, &opened) == 0 && stat(out->lock_path, &named) == 0 &&
           same_file(&opened, &named);
}

/* Removes this output's temporary files, whatever digits end their names. */
static void remove_temporaries(const output *out, parnmf_error *error) {
    const char *name = out->temporary + folder_length(out->temporary);
    size_t stem = strlen(name) - TEMPORARY_DIGITS;
    SCOPED char *path = path_beside(out->temporary, ".", error);
    DIR *folder = path ? opendir(path) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        if (strncmp(entry->d_name, name, stem) == 0 &&
            !entry->d_name[stem + strspn(entry->d_name + stem, "0123456789abcdef")])
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

/* A lock file that nobody holds is a killed job's. Only then is the folder, which may be huge,
 * searched for what else that job left. */
static bool take_lock(output *out, parnmf_error *error) {
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
    for (int try = 0; try < LOCK_TRIES; try++) {
        out->lock = open(out->lock_path, flags | O_EXCL, 0666);
        bool was_there = out->lock < 0;
        if (was_there && (out->lock = open(out->lock_path, flags, 0666)) < 0)
            return cannot_write(out->path, error);
        out->locked = holds_lock(out);
        if (out->locked && was_there)
            remove_temporaries(out, error);
        if (out->locked)
            return true;
        close(out->lock);
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return fail(error, PARNMF_IO_ERROR, "another job is writing %s", out->path);
}

static bool check_kind(const char *path, parnmf_error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return errno != ELOOP || cannot_write(path, error);
    if (S_ISREG(status.st_mode))
        return true;
    return fail(error, PARNMF_IO_ERROR, "cannot write %s: it is %s", path,
                S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
}

/* Whether a file, which need not exist, is in the folder or below it. */
static bool lies_within(const char *path, const char *folder, parnmf_error *error) {
    SCOPED char *target = follow_links(path, error);
    char inner[PATH_MAX], outer[PATH_MAX];
    if (!target || !realpath(dirname(target), inner) || !realpath(folder, outer))
        return false;
    size_t length = strlen(outer);
    return strncmp(inner, outer, length) == 0 && (inner[length] == '/' || !inner[length]);
}

bool check_not_input(const char *path, const char *input, parnmf_error *error) {
    struct stat written, read;
    if (!input || stat(input, &read) != 0)
        return true;
    if (S_ISDIR(read.st_mode) && lies_within(path, input, error))
        return fail(error, PARNMF_BAD_INPUT,
                    "the output %s would be part of the input folder %s, whose files are never "
                    "replaced or added to; write it elsewhere",
                    path, input);
    return stat(path, &written) != 0 || !same_file(&written, &read) ||
           fail(error, PARNMF_BAD_INPUT, "the output %s is the input %s, which is never replaced",
                path, input);
}

static bool claim(output *out, bool force, parnmf_error *error) {
    if (failed(error) || !check_kind(out->path, error) || !take_lock(out, error))
        return false;
    out->existed = access(out->path, F_OK) == 0;
    return !out->existed || force ||
           fail(error, PARNMF_IO_ERROR, "%s exists; `force` replaces it", out->path);
}

/* Each rank writes one byte, beside its neighbours', as in a save. The first reads them back. */
static bool try_writing(const output *out, parnmf_error *error) {
    int rank = comm_rank(out->comm), ranks = comm_size(out->comm);
    SCOPED char *bytes = allocate_zeroed(rank == 0 ? ranks + 1 : 0, 1, error);
    SCOPED_BY(shared_close) shared_file file = {0};
    shared_create(out->comm, out->temporary, out->path, &file, error);
    shared_write(&file, rank, "x", 1, error);
    if (shared_finish(&file, false, error) && rank == 0) {
        int descriptor = open(out->temporary, O_RDONLY | O_CLOEXEC);
        if (descriptor < 0 || pread(descriptor, bytes, (size_t)ranks, 0) < 0)
            cannot_write(out->path, error);
        else if (strlen(bytes) < (size_t)ranks)
            record_failure(error, PARNMF_IO_ERROR,
                           "cannot write %s: this file system loses bytes when several ranks write "
                           "one file; write to another",
                           out->path);
        if (descriptor >= 0)
            close(descriptor);
    }
    return agree(out->comm, error);
}

bool output_open(MPI_Comm comm, const char *path, bool force, output *out, parnmf_error *error) {
    *out = (output){.comm = comm, .path = path, .target = follow_links(path, error)};
    if (out->target) {
        out->temporary = hidden_beside(out->target, "partial00000000", error);
        out->lock_path = hidden_beside(out->target, "lock", error);
    }
    if (comm_rank(comm) == 0)
        claim(out, force, error);
    broadcast(comm, 0, &out->existed, 1, sizeof out->existed);
    return agree(comm, error) && try_writing(out, error);
}

static bool sync_path(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool synced = fsync(descriptor) == 0 || errno == EINVAL;
    return close(descriptor) == 0 && synced;
}

bool rename_durably(const char *from, const char *to, parnmf_error *error) {
    if (rename(from, to) != 0)
        return cannot_write(to, error);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", to);
    sync_path(dirname(folder)); /* not every file system can, and the file is in place */
    return true;
}

/* A private file stays private when it is replaced. */
static void keep_permissions(const output *out) {
    struct stat status;
    if (stat(out->target, &status) == 0 && S_ISREG(status.st_mode))
        chmod(out->temporary, status.st_mode & ACCESSPERMS);
}

bool output_commit(const output *out, parnmf_error *error) {
    if (agree(out->comm, error) && comm_rank(out->comm) == 0) {
        keep_permissions(out);
        if (sync_path(out->temporary))
            rename_durably(out->temporary, out->target, error);
        else
            cannot_write(out->path, error);
    }
    return agree(out->comm, error);
}

void output_close(output *out) {
    if (out->locked) {
        unlink(out->temporary);
        unlink(out->lock_path);
        close(out->lock);
    }
    free(out->target);
    free(out->temporary);
    free(out->lock_path);
    *out = (output){0};
}
