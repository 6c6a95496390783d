/* A factor, or names, that the ranks hold in consecutive ranges and any rank may ask for. */
#pragma once

#include "base/names.h"
#include "comm/factor_scan.h"

/* This rank's range of a factor, as runs of k numbers. */
typedef struct {
    MPI_Comm comm;
    int k;
    range rows;
    double *values;
} held_factor;

/* The row_getter of a held_factor. */
bool get_held_rows(void *context, range rows, double *values, parnmf_error *error);

/* Collective, once the values are there. The source borrows the struct. */
factor_source source_in_held(held_factor *held, int64_t length);

/* Collective. Appends the names of the `wanted` rows. `own` names the rows from `first` on. */
bool fetch_names(MPI_Comm comm, const name_list *own, int64_t first, range wanted, name_list *names,
                 parnmf_error *error);
