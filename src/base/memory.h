/* Checked allocation. Everything here is released by free(). A failure is recorded in `error`. */
#pragma once

#include "base/error.h"

#include <stdlib.h>

/* Uninitialized and aligned to a cache line; never NULL on success, even for no elements. */
void *allocate(int64_t count, size_t size, parnmf_error *error);
void *allocate_zeroed(int64_t count, size_t size, parnmf_error *error);

/* Makes room for `count` elements in the array that `array_address` points to, by doubling. */
bool reserve(void *array_address, int64_t *capacity, int64_t count, size_t size,
             parnmf_error *error);

/* A new string, as by printf. */
char *format_text(parnmf_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For a job on a matrix of many entries, gives freed pages back to the system, or the heap would
 * keep them through the fit. A small job is faster if it reuses them. */
enum { LARGE_ENTRIES = 4000000 };
void return_freed_memory(int64_t entries);

/* Frees the pointer that `pointer_address` points to, and clears it. */
void release(void *pointer_address);

/* `SCOPED double *sums = allocate(...)` is freed when it leaves its scope, and
 * `SCOPED_BY(csr_free) csr matrix = {0}` has csr_free(&matrix) called. */
#define SCOPED_BY(destructor) __attribute__((cleanup(destructor)))
#define SCOPED SCOPED_BY(release)

#define LENGTH_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
