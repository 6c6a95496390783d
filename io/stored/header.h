/* The attributes at the root of a file that parnmf stores: which kind it is, in which version of
 * that kind's format, and of which job. */
#pragma once

#include "base/choices.h"
#include "io/hdf5/h5.h"

typedef enum {
    STORED_MODEL,
    STORED_CHECKPOINT,
    STORED_WEIGHTS, /* from `transform` */
    STORED_SWEEP,
    STORED_SWEEP_FIT,
    STORED_PLANTED, /* from `generate` */
    STORED_OTHER    /* a matrix, another program's file, or none */
} stored_kind;

/* A new object of "format", "format_version" and the `attributes`, which it takes over. */
json_t *header_with(stored_kind kind, json_t *attributes);

/* Collective. Writes that. */
bool header_write(const h5_file *file, stored_kind kind, json_t *attributes, parnmf_error *error);

/* Local. Refuses a later version of the file's format, naming both. */
bool header_is_readable(const char *path, const json_t *header, parnmf_error *error);

/* Local. A new object of all the attributes, so checked; NULL on failure. */
json_t *header_read(const h5_file *file, parnmf_error *error);

/* Local. The same of any file, unchecked; NULL if it is missing, damaged or not HDF5, which is no
 * failure; or if the system fails to read it, which is one. */
json_t *header_peek(const char *path, parnmf_error *error);

stored_kind kind_in_header(const json_t *header);

/* Collective. It fails as header_peek does, and is then STORED_OTHER. */
stored_kind kind_of_file(MPI_Comm comm, const char *path, parnmf_error *error);

/* The attribute "job", all that decided the result, as a new object; NULL if there is none. */
json_t *job_of(const json_t *header);

/* The place of an attribute's text among `names`, or -1. */
int choice_of(const json_t *attributes, const char *key, const char *const *names);

/* A fingerprint or checksum as files store it: a new string of 16 hexadecimal digits. */
json_t *json_fingerprint(uint64_t bits);
