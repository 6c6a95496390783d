/* The names of rows, from the ranks that read them to the ranks that hold the rows. */
#pragma once

#include "base/integers.h"
#include "base/names.h"

/* Names of any rows, in ascending order. {0} is empty. */
typedef struct {
    name_list names;
    int64_t *rows;
    int64_t capacity;
} scattered_names;

bool scattered_add(scattered_names *s, int64_t row, const char *name, size_t length,
                   parnmf_error *error);

/* Adds a range of a list, as the names of the rows from `first_row` on. */
bool scattered_add_run(scattered_names *s, int64_t first_row, const name_list *names, range run,
                       parnmf_error *error);

/* Collective. Lists the names of this rank's rows; the ranks' ranges follow each other from 0. A
 * row that has no name gets its number. */
bool scattered_collect(MPI_Comm comm, const scattered_names *s, range mine, name_list *names,
                       parnmf_error *error);

void scattered_free(scattered_names *s);
