/* numpy's arrays, as members of an .npz archive. */
#pragma once

#include "io/reading/number_array.h"

enum { NPY_PREFIX_BYTES = 12, NPY_MAX_HEADER_BYTES = 1 << 16 };

typedef struct {
    char kind;    /* numpy's letter: 'f', 'i', 'u', 'b', 'c', 'S', 'U', ... */
    size_t size;  /* of an element, in bytes */
    bool swapped; /* its byte order is not this machine's */
    int dimensions;
    int64_t length; /* elements in all; times `size`, it fits 63 bits */
} npy_header;

/* Parses a whole header, which is terminated. False if it is malformed or describes records. */
bool npy_parse_header(const char *text, int64_t bytes, npy_header *header);

/* One member, with a reader of its own. {0} may be closed. */
typedef struct {
    const char *path, *name; /* borrowed; the name is without ".npy" */
    struct archive *archive;
    npy_header header;
    int64_t next;       /* the element that the reader is at */
    const char *unread; /* the rest of libarchive's last block */
    size_t unread_bytes;

    /* An uncompressed member is read past libarchive, whose checksum would take most of the time.
     */
    int64_t offset; /* in the file, of its next byte; 0 if libarchive reads it */
    int descriptor;
    uint32_t crc, stated_crc;
} npy_member;

/* Sets *found, if it is given, in place of failing for a member that the archive lacks. */
bool npy_open(const char *path, const char *name, npy_member *member, bool *found,
              parnmf_error *error);
void npy_close(npy_member *member);

/* Reads elements in this machine's byte order. */
bool npy_read(void *member, range part, void *elements, parnmf_error *error);

/* Opens a member that must be a vector of real numbers. */
bool npy_open_numbers(const char *path, const char *name, npy_member *member, number_array *array,
                      parnmf_error *error);
