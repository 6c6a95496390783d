/* Names as indices: one sorted list from the keys that many threads and ranks have met. */
#pragma once

#include "base/name_table.h"

/* Collective. Gives every rank the union of all ranks' `count` tables, sorted by bytes, or by value
 * if `numeric` is set and all are whole numbers. maps[t] takes a new array, with the position of
 * each key of table t; the caller frees them, even after a failure. */
bool keys_unite(MPI_Comm comm, const name_table *tables, int count, bool numeric, name_list *names,
                int64_t **maps, parnmf_error *error);

/* Collective, and begins by agreeing. Replaces each rank's list by all the ranks' lists, in rank
 * order. */
bool names_all_gather(MPI_Comm comm, name_list *names, parnmf_error *error);

/* Collective. The other ranks' lists begin empty. */
bool names_broadcast(MPI_Comm comm, int root, name_list *names, parnmf_error *error);

/* Collective. */
bool same_on_all_ranks(MPI_Comm comm, int64_t value);
bool names_same_on_all_ranks(MPI_Comm comm, const name_list *names);

/* Sorts as keys_unite does. `places` takes each name's new position. */
bool keys_sort(name_list *names, bool numeric, int64_t *places, parnmf_error *error);
