/* The bytes of a regular file, decompressed if it is gzip, bzip2, xz or zstd. */
#pragma once

#include "base/error.h"

/* {0} may be closed. */
typedef struct {
    const char *path; /* borrowed */
    bool is_open;
    int descriptor;
    int64_t size;     /* on disk */
    int64_t position; /* of the next byte to be read, after decompression */
    bool compressed;
    struct gzFile_s *gzip; /* libarchive does not verify the checksum of gzip, so zlib reads it */
    struct zstd_reader *zstd; /* nor does it take the long windows of zstd --long */
    struct archive *archive;  /* for the other codecs */
} byte_stream;

bool bytes_open(byte_stream *stream, const char *path, parnmf_error *error);
void bytes_close(byte_stream *stream);

/* These return the count read, which falls short only at the end, or -1 on failure. */
int64_t bytes_read(byte_stream *stream, char *buffer, int64_t count, parnmf_error *error);

/* Thread-safe. For files that are not compressed. */
int64_t bytes_read_at(const byte_stream *stream, int64_t offset, char *buffer, int64_t count,
                      parnmf_error *error);
