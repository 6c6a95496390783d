/* Compressed HDF5 arrays. HDF5 inflates on one thread, which would be most of the time of reading a
 * single-cell file, so the usual kinds of chunk are taken as stored and inflated on all threads. */
#pragma once

#include "io/hdf5/h5.h"

/* A vector that is read in order. Open its `array`, then h5_vector_start. {0} may be closed. */
typedef struct {
    h5_array array;
    hid_t type; /* in memory */
    int threads;
    int64_t chunk_length; /* 0 if HDF5 does all the reading */
    bool shuffled, lzf;
    range held; /* the elements in `batch` */
    char *batch;
} h5_vector;

void h5_vector_start(h5_vector *vector, hid_t type, int threads);

/* Local. Reads a range of elements; it serves as a number_array's `read`. */
bool h5_vector_read(void *vector, range part, void *elements, parnmf_error *error);

void h5_vector_close(h5_vector *vector);
