/* The fragments that a rank holds: in memory up to a budget, and in a temporary file beyond it. */
#pragma once

#include "base/integers.h"
#include "io/reading/reader.h"

#include <pthread.h>

typedef struct {
    fragment fragment; /* without its arrays while it is on disk */
    int64_t entries;
    range rows;     /* that its entries lie in, once the matrix is whole */
    int64_t bucket; /* once it has been routed */

    bool on_disk;
    range extent;    /* in the file */
    unsigned arrays; /* a bit for each array that it has */
} stored_fragment;

typedef struct spill_buffer {
    stored_fragment *fragments;
    int64_t count, capacity;
    int64_t name_bytes; /* of all that were added, as in a name_list */
    name_lengths name_lengths;
    int64_t budget, held; /* bytes in memory */
    const char *folder;   /* for the file */
    int descriptor;       /* -1 until it is needed */
    int64_t file_bytes;
    int64_t expected_bytes; /* that the disk should have room for, if that is known; or 0 */
    pthread_mutex_t lock;
} spill_buffer;

/* With no folder, the file goes in $TMPDIR. */
spill_buffer spill_create(int64_t budget, const char *folder);
void spill_free(spill_buffer *p);

/* Takes the fragment over, even if it fails. Thread-safe, but it moves the `fragments` array. */
bool spill_add(spill_buffer *p, stored_fragment *stored, parnmf_error *error);

/* A fragment's arrays may be used from spill_fetch until spill_put_back or spill_discard. */
bool spill_fetch(const spill_buffer *p, stored_fragment *stored, parnmf_error *error);
bool spill_put_back(spill_buffer *p, stored_fragment *stored, bool changed, parnmf_error *error);

/* Has the system begin to read a fragment that is on disk, and does not wait for it. */
void spill_read_ahead(const spill_buffer *p, const stored_fragment *stored);

/* Leaves it with no entries. Thread-safe. */
void spill_discard(spill_buffer *p, stored_fragment *stored);

/* Gives the memory of its arrays back to the system, ahead of spill_discard. Otherwise the heap
 * would keep their pages through the fit. */
void spill_release_pages(stored_fragment *stored);

/* Adds to the rows, or the columns, of the fragments from `first` on. */
void spill_shift(spill_buffer *p, int64_t first, parnmf_factor axis, int64_t shift);

/* Renumbers the rows, or the columns, of the fragments from `first` on. Each takes the map of its
 * thread from `maps`, or else `map`. The new numbers fit 32 bits. */
bool spill_renumber(spill_buffer *p, int64_t first, parnmf_factor axis, int64_t *const *maps,
                    const int64_t *map, int threads, parnmf_error *error);
