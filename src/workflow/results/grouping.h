/* From the values of a field to groups of documents, in order. Each value is a group, but many
 * dates are pooled by day, month or year, and many numbers in intervals of a round width.
 *
 *     grouping_see (each value) ... -> grouping_settle -> grouping_find (each value) ... */
#pragma once

#include "base/name_table.h"

enum { MOST_GROUPS = 1000 };

/* Days are numbered from 1970, and months and years from the year 0. */
typedef enum { POOL_NONE, POOL_DAYS, POOL_MONTHS, POOL_YEARS, POOL_NUMBERS } pooling;

typedef enum { DAY_FIRST, MONTH_FIRST, DATE_ORDERS } date_order;

typedef struct {
    double low, high;
} extent;

/* Begin with grouping_create. */
typedef struct {
    const char *field;
    name_table values; /* the distinct ones, until there are too many for each to be a group */
    extent numbers;    /* of the values, as far as they are numbers */
    extent days[DATE_ORDERS]; /* likewise for dates */
    bool all_numbers, all_whole;
    bool dates_if[DATE_ORDERS]; /* all values are dates if read in that order */
    bool orders_agree;          /* on every date */

    /* Once it is settled; alike on all ranks. */
    pooling pool;
    double width;     /* of a pool of numbers */
    int64_t first;    /* the number of the first pool */
    int64_t count;    /* of the groups, some of which may be empty */
    int64_t *places;  /* without pooling: each value's group */
    name_table names; /* likewise: each group's value */
} grouping;

grouping grouping_create(const char *field);
void grouping_free(grouping *g);

/* Local. An empty value belongs to no group. */
bool grouping_see(grouping *g, const char *value, parnmf_error *error);

/* Collective. Refuses a field with no values, too many to pool, or dates of unknown order. */
bool grouping_settle(MPI_Comm comm, grouping *g, parnmf_error *error);

/* The group of a value that was seen, or -1. */
int64_t grouping_find(const grouping *g, const char *value);

/* "time" for dates and years, "number" for pooled numbers, or "category". */
const char *grouping_kind(const grouping *g);

typedef struct {
    char pooled_name[64];
    double position; /* on an axis, which for time is in years; NaN for a category */
} group_label;

/* Returns the group's name, which may lie in `label`. */
const char *grouping_label(const grouping *g, int64_t group, group_label *label);
