/* Lists of names across threads and ranks. A key is a name that a file gives in place of an index.
 */
#pragma once

#include "base/name_table.h"

/* Collective. Gives every rank the union of all ranks' `count` tables, sorted by bytes, or by value
 * if `numeric` is set and all are whole numbers. maps[t] takes a new array, with the position of
 * each key of table t; the caller frees them, even after a failure. */
bool keys_unite(MPI_Comm comm, const name_table *tables, int count, bool numeric, name_list *names,
                int64_t **maps, parnmf_error *error);

/* Collective. */
name_lengths all_name_lengths(MPI_Comm comm, name_lengths own);

/* Collective, and begins by agreeing. Replaces each rank's list by all the ranks' lists, in rank
 * order. */
bool names_all_gather(MPI_Comm comm, name_list *names, parnmf_error *error);

/* Collective, and begins by agreeing. Adds all other ranks' keys to each rank's table. Rank 0 then
 * has them in the order of their first appearance, by rank. */
bool keys_spread(MPI_Comm comm, name_table *all, parnmf_error *error);

/* Into an empty list, with repeats renamed as by names_make_unique. */
bool names_copy_unique(const name_list *names, name_list *copy, parnmf_error *error);

bool same_names(const name_list *a, const name_list *b);

/* Whether two names are of one series, as s1 and s20 are. */
bool differ_only_in_digits(const char *a, const char *b);

/* For a message: the names with commas between, as far as there is room. */
typedef struct {
    char text[400];
} name_listing;
name_listing names_listed(const name_list *names);

/* Appends names[index], or the index itself if there are no names. */
bool append_name_or_number(name_list *list, const name_list *names, int64_t index,
                           parnmf_error *error);

/* Collective. */
bool same_on_all_ranks(MPI_Comm comm, int64_t value);
bool names_same_on_all_ranks(MPI_Comm comm, const name_list *names);

/* Sorts as keys_unite does. `places` takes each name's new position. */
bool keys_sort(name_list *names, bool numeric, int64_t *places, parnmf_error *error);
