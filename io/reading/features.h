/* What single-cell files say of their columns besides the names: gene IDs and feature types. */
#pragma once

#include "base/names.h"

#include <jansson.h>

/* Each list has an entry for every column, or is empty. */
typedef struct {
    name_list ids;   /* distinct, and unlike symbols the same in every release of a genome */
    name_list types; /* as "Gene Expression"; "" where it is not known */
} feature_labels;

enum { DROPPED = -1 }; /* as the new place of a column */

void feature_labels_free(feature_labels *labels);

/* Collective, as names_all_gather is. */
bool feature_labels_gather(MPI_Comm comm, feature_labels *labels, parnmf_error *error);

/* Frees IDs of which one repeats, since they cannot tell the columns apart. */
bool drop_repeating_ids(feature_labels *labels, parnmf_error *error);

bool has_several_types(const feature_labels *labels);

/* Finds the features of the type `wanted`. NULL stands for gene expression, if there is any. Unless
 * that leaves none out, it gives each one's new place in a new array, and adds a note and a step of
 * the recipe. */
bool choose_features(const name_list *types, const char *wanted, int64_t **targets, json_t *recipe,
                     name_list *notes, parnmf_error *error);

/* Keeps the names whose target is not DROPPED. Accepts an empty list, and NULL for the targets. */
bool keep_names(name_list *names, const int64_t *targets, parnmf_error *error);

/* Gives each offered name's place among the wanted ones, or DROPPED, and counts those found. Where
 * a name repeats, the second goes with the second, and so on. */
int64_t match_names(const name_list *offered, const name_list *wanted, int64_t *targets,
                    parnmf_error *error);
