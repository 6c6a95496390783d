#include "io/reading/features.h"

#include "base/memory.h"
#include "io/reading/keys.h"

#include <string.h>

void feature_labels_free(feature_labels *labels) {
    names_free(&labels->ids);
    names_free(&labels->types);
}

bool feature_labels_gather(MPI_Comm comm, feature_labels *labels, parnmf_error *error) {
    return names_all_gather(comm, &labels->ids, error) &&
           names_all_gather(comm, &labels->types, error);
}

bool drop_repeating_ids(feature_labels *labels, parnmf_error *error) {
    SCOPED_BY(name_table_free) name_table distinct = {0};
    if (name_table_add_all(&distinct, &labels->ids, NULL, error) &&
        distinct.names.count < labels->ids.count)
        names_free(&labels->ids);
    return !failed(error);
}

static int64_t count_of(const name_list *types, const char *type) {
    int64_t count = 0;
    for (int64_t j = 0; j < types->count; j++)
        count += strcmp(names_get(types, j), type) == 0;
    return count;
}

bool has_several_types(const feature_labels *labels) {
    const name_list *types = &labels->types;
    return types->count > 0 && count_of(types, names_get(types, 0)) < types->count;
}

bool choose_features(const name_list *types, const char *wanted, int64_t **targets, json_t *recipe,
                     name_list *notes, parnmf_error *error) {
    const char *type = wanted ? wanted : "Gene Expression";
    bool found = count_of(types, type) > 0;
    if (strcmp(type, "all") == 0 || (!wanted && !found))
        return true;
    SCOPED_BY(name_table_free) name_table others = {0};
    int64_t *places = *targets = allocate(types->count, sizeof *places, error), kept = 0;
    for (int64_t j = 0; j < types->count && !failed(error); j++) {
        const char *own = names_get(types, j);
        places[j] = !*own || strcmp(own, type) == 0 ? kept++ : DROPPED;
        if (places[j] == DROPPED)
            name_table_add(&others, own, strlen(own), error);
    }
    if (!found)
        return fail(error, PARNMF_BAD_INPUT, "the input has no features of the type '%s'; %s%s",
                    type, others.names.count ? "`feature_type` takes all, or one of: " : "",
                    others.names.count ? names_listed(&others.names).text : "it names no types");
    if (kept == types->count) {
        release(targets);
        return true;
    }
    json_auto_t *step = json_pack("{s{ss}}", "preparation", "feature_type", type);
    json_object_update_recursive(recipe, step);
    SCOPED char *note = format_text(
        error, "left out the %lld features that are not %s, but %s; `feature_type=all` keeps them",
        (long long)(types->count - kept), type, names_listed(&others.names).text);
    return !failed(error) && names_append(notes, note, strlen(note), error);
}

bool keep_names(name_list *names, const int64_t *targets, parnmf_error *error) {
    if (!targets)
        return true;
    SCOPED_BY(names_free) name_list all = *names;
    *names = (name_list){0};
    for (int64_t j = 0; j < all.count && !failed(error); j++)
        if (targets[j] != DROPPED)
            names_append(names, names_get(&all, j), names_length(&all, j), error);
    return !failed(error);
}

int64_t match_names(const name_list *offered, const name_list *wanted, int64_t *targets,
                    parnmf_error *error) {
    SCOPED_BY(names_free) name_list keys = {0};
    SCOPED_BY(names_free) name_list wanted_keys = {0};
    SCOPED_BY(name_table_free) name_table places = {0};
    if (!names_copy_unique(wanted, &wanted_keys, error) ||
        !names_copy_unique(offered, &keys, error) ||
        !name_table_add_all(&places, &wanted_keys, NULL, error))
        return 0;
    int64_t found = 0;
    for (int64_t j = 0; j < keys.count; j++) {
        targets[j] = name_table_find(&places, names_get(&keys, j), names_length(&keys, j));
        found += targets[j] != DROPPED;
    }
    return found;
}
