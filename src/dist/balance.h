/* Dealing the lines (rows or columns) of X to the rows or columns of the grid.
 *
 * The two half-steps end at separate barriers, so each group needs an equal share of the entries
 * and an equal share of the lines. No contiguous split of a sorted corpus gives both. Lines are
 * therefore dealt in runs: short enough to balance, long enough to keep neighbours together. */
#pragma once

#include "base/error.h"
#include "base/integers.h"

typedef struct {
    range lines;
    int64_t entries;
    int64_t group;
} line_run;

typedef struct {
    int64_t count;
    line_run *runs; /* all of them, ascending, on every rank */
} line_deal;

/* Collective. This rank speaks for `lines`; offsets[i] belongs to line lines.first + i. */
bool deal_lines(MPI_Comm comm, range lines, const int64_t *offsets, int groups, line_deal *deal,
                parnmf_error *error);
void deal_free(line_deal *deal);

/* A new array of the lines of a group, ascending. */
int64_t *deal_members(const line_deal *deal, int group, int64_t *count, parnmf_error *error);
