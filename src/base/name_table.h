/* A set of strings, numbered in the order of their arrival. {0} is the empty table. */
#pragma once

#include "base/names.h"

typedef struct name_slot name_slot;

typedef struct {
    name_list names; /* by number; at most 2^30 */
    name_slot *slots;
    int64_t slot_count; /* a power of two */
} name_table;

/* The name's number, or -1 if it is absent. */
int64_t name_table_find(const name_table *table, const char *name, size_t length);

/* The name's number, which is the next one if it is new; -1 on failure. */
int64_t name_table_add(name_table *table, const char *name, size_t length, parnmf_error *error);

/* Adds each name, and writes its number to `numbers` unless that is NULL. */
bool name_table_add_all(name_table *table, const name_list *names, int64_t *numbers,
                        parnmf_error *error);

void name_table_free(name_table *table);

/* Turns the repeats of a name into name-1, name-2 and so on, as anndata does. */
bool names_make_unique(name_list *names, parnmf_error *error);

/* Sorts by bytes, which for UTF-8 is by code points; with `shorter_first`, by length before that,
 * which puts whole numbers in order. `places` takes each name's new position. */
bool names_sort(name_list *names, bool shorter_first, int64_t *places, parnmf_error *error);
