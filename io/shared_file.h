/* A new file that all ranks write, each at its own offsets, with plain system calls:
 *
 *     SCOPED_BY(shared_close) shared_file file = {0};
 *     shared_create -> shared_write ... -> shared_finish */
#pragma once

#include "base/error.h"

#include <stddef.h>

typedef struct {
    MPI_Comm comm;
    const char *path; /* borrowed; what messages call the file */
    bool is_open;
    int descriptor;
} shared_file;

enum { TEMPORARY_DIGITS = 8 };

/* Collective. Removes the file at `temporary`, overwrites the last TEMPORARY_DIGITS characters of
 * that name with random ones, and creates the file. A name is never used twice, because an NFS
 * client would remember which file it led to before. */
bool shared_create(MPI_Comm comm, char *temporary, const char *path, shared_file *file,
                   parnmf_error *error);

/* Local. Does nothing after a failure. */
bool shared_write(const shared_file *file, int64_t offset, const void *bytes, size_t count,
                  parnmf_error *error);

/* Collective. Closes the file, and if `durable` first syncs it to the disk. */
bool shared_finish(shared_file *file, bool durable, parnmf_error *error);

/* Local. Accepts {0}. */
void shared_close(shared_file *file);

/* As open(2), but sees a file that another node has just made or replaced. */
int open_uncached(const char *path, int flags);

/* Reads all `count` bytes, or sets errno and is false. */
bool read_at(int descriptor, int64_t offset, void *bytes, size_t count);

/* Records errno as the reason, and is false. */
bool cannot_write(const char *path, parnmf_error *error);
