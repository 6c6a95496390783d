/* A long vector of numbers in a binary file, of whatever width the file chose. */
#pragma once

#include "base/error.h"
#include "base/integers.h"

#include <stddef.h>

typedef enum {
    NUMBER_INT8,
    NUMBER_UINT8,
    NUMBER_INT16,
    NUMBER_UINT16,
    NUMBER_INT32,
    NUMBER_UINT32,
    NUMBER_INT64,
    NUMBER_UINT64,
    NUMBER_FLOAT,
    NUMBER_DOUBLE
} number_type;

/* By numpy's letter for the kind ('i', 'u' or 'f') and the bytes. False if there is none. */
bool number_type_of(char kind, size_t size, number_type *type);
size_t number_size(number_type type);

typedef struct {
    const char *name; /* borrowed, for messages */
    int64_t length;   /* which the file has been seen to have room for */
    number_type type;
    void *source;
    /* Gives elements of `type` in this machine's byte order. Going backwards may be slow. */
    bool (*read)(void *source, range part, void *elements, parnmf_error *error);
    int64_t place; /* in the file, if the elements lie there just as `read` gives them; or 0 */
} number_array;

static inline bool holds_integers(const number_array *array) {
    return array->type < NUMBER_FLOAT;
}

/* Reads integers into whichever of the two arrays is set. One that does not fit becomes the largest
 * or smallest that does, which is no valid index. */
bool numbers_read_indices(const number_array *array, range part, int32_t *narrow, int64_t *wide,
                          parnmf_error *error);

/* Reads into *narrow while floats lose nothing. From the first loss on it uses a new *wide, and
 * releases *narrow. */
bool numbers_read_values(const number_array *array, range part, float **narrow, double **wide,
                         parnmf_error *error);
