/* Where a solver's state goes to, or comes from, as named values. One function lists the state for
 * both directions, so saving and loading cannot disagree. Every call is collective. */
#pragma once

#include "dist/factor.h"

typedef struct state_archive state_archive;

struct state_archive {
    bool loading;
    /* The numbers are the same on every rank. After a failure, loading leaves them as they are. */
    void (*numbers)(state_archive *archive, const char *name, double *numbers, int64_t count);
    void (*factor)(state_archive *archive, const char *name, dist_factor *factor, int k);
    parnmf_error *error; /* which all ranks agree on after each call */
};

static inline void archive_number(state_archive *archive, const char *name, double *number) {
    archive->numbers(archive, name, number, 1);
}

/* Refuses to load an integer outside the range, since no checksum has vouched for it yet. */
void archive_integer(state_archive *archive, const char *name, int *integer, int least, int most);
void archive_flag(state_archive *archive, const char *name, bool *flag);
