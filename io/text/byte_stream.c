#include "io/text/byte_stream.h"

#include "base/integers.h"
#include "base/memory.h"

#include <archive.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { COMPRESSED_READ_BYTES = 1 << 16, MOST_GZIP_BYTES = 1 << 30, GZIP_MAGIC = 0x8b1f };

typedef struct zstd_reader {
    ZSTD_DCtx *decoder;
    ZSTD_inBuffer input;
    int64_t offset; /* in the file, of the bytes after the input */
    bool within_frame;
    char bytes[COMPRESSED_READ_BYTES];
} zstd_reader;

static bool fail_in_codec(const byte_stream *stream, const char *cause, parnmf_error *error) {
    return fail(error, PARNMF_BAD_INPUT, "%s: the compressed data is cut short or damaged (%s)",
                stream->path, cause ? cause : "it ends early");
}

static bool fail_in_system(const byte_stream *stream, int code, parnmf_error *error) {
    return fail(error, PARNMF_IO_ERROR, "%s: %s", stream->path, strerror(code));
}

static bool fail_in_archive(const byte_stream *stream, parnmf_error *error) {
    if (archive_errno(stream->archive) == EIO)
        return fail_in_system(stream, EIO, error);
    return fail_in_codec(stream, archive_error_string(stream->archive), error);
}

static bool open_gzip(byte_stream *stream, parnmf_error *error) {
    stream->compressed = true;
    stream->gzip = gzdopen(stream->descriptor, "rb");
    return (stream->gzip && gzbuffer(stream->gzip, COMPRESSED_READ_BYTES) == 0) ||
           fail(error, PARNMF_NO_MEMORY, "out of memory opening %s", stream->path);
}

static bool open_zstd(byte_stream *stream, parnmf_error *error) {
    stream->compressed = true;
    zstd_reader *z = stream->zstd = allocate_zeroed(1, sizeof *z, error);
    if (!z || !(z->decoder = ZSTD_createDCtx()))
        return fail(error, PARNMF_NO_MEMORY, "out of memory opening %s", stream->path);
    ZSTD_DCtx_setParameter(z->decoder, ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    return true;
}

/* Leaves stream->archive NULL if the file is not compressed. */
static bool open_archive(byte_stream *stream, parnmf_error *error) {
    struct archive *archive = stream->archive = archive_read_new();
    if (!archive)
        return fail(error, PARNMF_NO_MEMORY, "out of memory opening %s", stream->path);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    struct archive_entry *entry = NULL;
    if (archive_read_open_fd(archive, stream->descriptor, COMPRESSED_READ_BYTES) != ARCHIVE_OK ||
        archive_read_next_header(archive, &entry) < ARCHIVE_OK)
        return fail_in_archive(stream, error);
    stream->compressed = archive_filter_code(archive, 0) != ARCHIVE_FILTER_NONE;
    if (!stream->compressed) {
        archive_read_free(archive);
        stream->archive = NULL;
    }
    return true;
}

bool bytes_open(byte_stream *stream, const char *path, parnmf_error *error) {
    /* Without O_NONBLOCK, opening a named pipe would wait for its writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    *stream = (byte_stream){.path = path, .is_open = descriptor >= 0, .descriptor = descriptor};
    struct stat status;
    if (descriptor < 0 && strcmp(path, "-") == 0)
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "only 'parnmf convert' reads standard input, as its one input");
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return fail_in_system(stream, errno, error);
    if (!S_ISREG(status.st_mode))
        return fail(
            error, PARNMF_BAD_INPUT, "%s is %s", path,
            S_ISDIR(status.st_mode)
                ? "a folder, not a file"
                : "a pipe or a device; save its content to a file, or give it to 'parnmf convert'");
    stream->size = status.st_size;
    uint32_t magic = 0;
    int64_t got = bytes_read_at(stream, 0, (char *)&magic, sizeof magic, error);
    if (got <= 0)
        return got == 0;
    magic = le32toh(magic);
    if (magic == ZSTD_MAGICNUMBER ||
        (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
        return open_zstd(stream, error);
    return (magic & 0xffff) == GZIP_MAGIC ? open_gzip(stream, error) : open_archive(stream, error);
}

void bytes_close(byte_stream *stream) {
    archive_read_free(stream->archive);
    if (stream->zstd)
        ZSTD_freeDCtx(stream->zstd->decoder);
    free(stream->zstd);
    if (stream->gzip)
        gzclose(stream->gzip); /* and its descriptor */
    else if (stream->is_open)
        close(stream->descriptor);
    *stream = (byte_stream){0};
}

int64_t bytes_read_at(const byte_stream *stream, int64_t offset, char *buffer, int64_t count,
                      parnmf_error *error) {
    int64_t done = 0;
    for (ssize_t got = 1; got != 0 && done < count; done += max64(got, 0)) {
        got = pread(stream->descriptor, buffer + done, (size_t)(count - done), offset + done);
        if (got < 0 && errno != EINTR) {
            fail_in_system(stream, errno, error);
            return -1;
        }
    }
    return done;
}

/* This and the next two return some bytes' count, 0 at the end, or -1 on failure. */
static int64_t gunzip(byte_stream *stream, char *buffer, int64_t count, parnmf_error *error) {
    int status = Z_OK, got = gzread(stream->gzip, buffer, (unsigned)min64(count, MOST_GZIP_BYTES));
    const char *cause = strchr(gzerror(stream->gzip, &status), ' '); /* past "<fd:3>:" */
    if (status == Z_ERRNO)
        fail_in_system(stream, errno, error);
    return status == Z_OK || fail_in_codec(stream, cause ? cause + 1 : NULL, error) ? got : -1;
}

static int64_t unzstd(byte_stream *stream, char *buffer, int64_t count, parnmf_error *error) {
    zstd_reader *z = stream->zstd;
    ZSTD_outBuffer output = {buffer, (size_t)count};
    while (output.pos == 0) {
        if (z->input.pos == z->input.size) {
            int64_t got = bytes_read_at(stream, z->offset, z->bytes, sizeof z->bytes, error);
            if (got < 0 || (got == 0 && !z->within_frame))
                return got;
            z->input = (ZSTD_inBuffer){z->bytes, (size_t)got};
            z->offset += got;
        }
        size_t left = ZSTD_decompressStream(z->decoder, &output, &z->input);
        z->within_frame = left > 0;
        if (ZSTD_getErrorCode(left) == ZSTD_error_memory_allocation)
            record_failure(error, PARNMF_NO_MEMORY, "out of memory for the window of %s",
                           stream->path);
        if (ZSTD_isError(left) || (z->input.size == 0 && output.pos == 0)) {
            fail_in_codec(stream, ZSTD_isError(left) ? ZSTD_getErrorName(left) : NULL, error);
            return -1;
        }
    }
    return (int64_t)output.pos;
}

static int64_t decompress(byte_stream *stream, char *buffer, int64_t count, parnmf_error *error) {
    if (archive_format(stream->archive) == ARCHIVE_FORMAT_EMPTY)
        return 0;
    la_ssize_t got = archive_read_data(stream->archive, buffer, (size_t)count);
    return got >= 0 || fail_in_archive(stream, error) ? got : -1;
}

int64_t bytes_read(byte_stream *stream, char *buffer, int64_t count, parnmf_error *error) {
    int64_t done = 0;
    for (int64_t got = 1; got > 0 && done < count; done += got, stream->position += got) {
        got = stream->gzip   ? gunzip(stream, buffer + done, count - done, error)
              : stream->zstd ? unzstd(stream, buffer + done, count - done, error)
              : stream->archive
                  ? decompress(stream, buffer + done, count - done, error)
                  : bytes_read_at(stream, stream->position, buffer + done, count - done, error);
        if (got < 0)
            return -1;
    }
    return done;
}
