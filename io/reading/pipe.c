#include "io/reading/pipe.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COPY_BYTES = 1 << 20 };

static bool is_standard_input(const char *path) {
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0;
}

bool is_pipe(MPI_Comm comm, const parnmf_input *input) {
    const char *path = input->paths && input->path_count == 1 ? input->paths[0] : NULL;
    struct stat status;
    bool found = path && (comm_rank(comm) > 0 || is_standard_input(path) ||
                          (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)));
    return all_reduce_int64(comm, found, MPI_MIN);
}

const char *pipe_name(const char *path) {
    return is_standard_input(path) ? "stdin" : path;
}

static void copy_bytes(const char *path, const shared_file *file, parnmf_error *error) {
    SCOPED char *bytes = allocate(COPY_BYTES, 1, error);
    int source = is_standard_input(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    for (int64_t done = 0, got = 1; got != 0 && !failed(error);) {
        got = source < 0 ? -1 : read(source, bytes, COPY_BYTES);
        if (got > 0 && shared_write(file, done, bytes, (size_t)got, error))
            done += got;
        else if (got < 0 && (source < 0 || errno != EINTR))
            record_failure(error, PARNMF_IO_ERROR, "%s: %s", pipe_name(path), strerror(errno));
    }
    if (source >= 0)
        close(source);
}

bool pipe_copy(const char *path, const output *copy, parnmf_error *error) {
    SCOPED_BY(shared_close) shared_file file = {0};
    if (shared_create(copy->comm, copy->temporary, copy->path, &file, error) &&
        comm_rank(copy->comm) == 0)
        copy_bytes(path, &file, error);
    return shared_finish(&file, false, error);
}

void name_pipe_in(parnmf_error *error, const char *copy, const char *name) {
    const parnmf_error before = *error;
    const char *at = strstr(before.message, copy);
    if (at)
        snprintf(error->message, sizeof error->message, "%.*s%s%s", (int)(at - before.message),
                 before.message, name, at + strlen(copy));
}
