#include "io/reading/join.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/keys.h"

static bool names_columns(const shard *s) {
    return s->column_names.count > 0 || s->keyed_columns;
}

/* Collective. Rank 0 gives up the names, labels and weights of its shard, which is the first. */
static bool start_join(column_join *join, MPI_Comm comm, const shard *first, shard *own,
                       parnmf_error *error) {
    *join = (column_join){.first_path = first->path,
                          .cols = first->cols,
                          .open = first->open_columns,
                          .named = names_columns(first),
                          .all_keyed = first->keyed_columns};
    if (comm_rank(comm) == 0) {
        join->names = own->column_names;
        join->weights = own->column_weights;
        join->labels = own->labels;
        own->column_names = (name_list){0};
        own->labels = (feature_labels){0};
        own->column_weights = NULL;
    }
    return names_all_gather(comm, &join->names, error) &&
           feature_labels_gather(comm, &join->labels, error);
}

/* A shard with weights has been read by all ranks, so its arrays are at hand. */
static bool same_weights(const column_join *join, const shard *s) {
    if (!join->weights || !s->column_weights)
        return join->weights == s->column_weights;
    return join->cols == s->cols && same_names(&join->names, &s->column_names) &&
           same_names(&join->labels.ids, &s->labels.ids) &&
           memcmp(join->weights, s->column_weights, (size_t)s->cols * sizeof(double)) == 0;
}

static bool check_joinable(const column_join *join, const shard *s, parnmf_error *error) {
    const char *first = join->first_path;
    if (join->named != names_columns(s))
        return fail(error, PARNMF_BAD_INPUT, "%s names its columns and %s does not",
                    join->named ? first : s->path, join->named ? s->path : first);
    if (!same_weights(join, s))
        return fail(error, PARNMF_BAD_INPUT,
                    "%s and %s have different weights for their columns; convert them without "
                    "`tfidf` and `unit_variance`, or both together",
                    first, s->path);
    if (!join->named && join->open != s->open_columns)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s and %s cannot be stacked, since only one of them states its width", first,
                    s->path);
    return join->named || join->open || join->cols == s->cols ||
           fail(error, PARNMF_BAD_INPUT,
                "%s has %lld columns and %s has %lld, and they have no names to be joined by",
                first, (long long)join->cols, s->path, (long long)s->cols);
}

/* A shard that shares under half of its names with the `earlier` columns gets a warning, and one
 * that shares none is refused. Keyed shards name only the columns that they use, and so may differ
 * more: if `keyed`, only one that shares none gets a warning. */
static void check_overlap(column_join *join, const shard *s, const int64_t *map, int64_t earlier,
                          bool keyed, parnmf_error *error) {
    int64_t shared = 0, count = s->column_names.count;
    for (int64_t j = 0; j < count; j++)
        shared += map[j] < earlier;
    if (2 * shared >= min64(earlier, count) || (keyed && shared > 0))
        return;
    bool refused = shared == 0 && !keyed;
    record_failure(refused ? error : &join->warning, PARNMF_BAD_INPUT,
                   "%s shares %lld of its %lld column names with the shards before it (it has "
                   "'%.40s', they '%.40s'), and shards are joined by name%s",
                   s->path, (long long)shared, (long long)count, names_get(&s->column_names, 0),
                   names_get(&join->names, 0), refused ? "; name the columns alike" : "");
}

/* Collective. Appends the names that are new to the join, those of lower ranks first. */
static bool add_new_names(column_join *join, MPI_Comm comm, const name_list *names,
                          parnmf_error *error) {
    SCOPED_BY(name_table_free) name_table added = {0};
    for (int64_t j = 0; j < names->count && !failed(error); j++)
        if (name_table_find(&join->known, names_get(names, j), names_length(names, j)) < 0)
            name_table_add(&added, names_get(names, j), names_length(names, j), error);
    keys_spread(comm, &added, error);
    if (comm_rank(comm) > 0)
        name_table_free(&added);
    if (names_all_gather(comm, &added.names, error) &&
        names_append_all(&join->names, added.names.text, added.names.bytes, error))
        name_table_add_all(&join->known, &added.names, NULL, error);
    join->cols = join->names.count;
    return agree(comm, error);
}

/* Collective. Where a name repeats, one shard's second goes with another's second. */
static bool join_by_name(column_join *join, MPI_Comm comm, const shard *own, bool keyed,
                         parnmf_error *error) {
    SCOPED_BY(names_free) name_list first = {0};
    SCOPED_BY(names_free) name_list renamed = {0};
    if (!join->known.slots && names_copy_unique(&join->names, &first, error))
        name_table_add_all(&join->known, &first, NULL, error);
    if (!own->keyed_columns) /* keys never repeat */
        names_copy_unique(&own->column_names, &renamed, error);
    const name_list names = own->keyed_columns ? own->column_names : renamed;
    SCOPED int64_t *map = allocate(names.count, sizeof *map, error);
    int64_t earlier = join->names.count, end = earlier;
    if (!add_new_names(join, comm, &names, error))
        return false;
    for (int64_t j = 0; j < names.count; j++) {
        map[j] = name_table_find(&join->known, names_get(&names, j), names_length(&names, j));
        end = max64(end, map[j] + 1);
    }
    int64_t end_below = reduce_below(comm, end, MPI_MAX);
    check_overlap(join, own, map, comm_rank(comm) > 0 ? end_below : earlier, keyed, error);
    share_failure(comm, &join->warning);
    return names.count == 0 || spill_renumber(own->fragments, own->first_fragment, PARNMF_H, NULL,
                                              map, own->threads, error);
}

/* Appends labels[j], or "" if there are none. */
static void append_label(name_list *list, const name_list *labels, int64_t j, parnmf_error *error) {
    const char *label = labels->count ? names_get(labels, j) : "";
    names_append(list, label, strlen(label), error);
}

/* Local. Joins by ID if both sides have IDs and share one, or else by name. A feature keeps the
 * name and the type that it has in its first shard. */
static bool add_features(column_join *join, const shard *s, int64_t *map, parnmf_error *error) {
    feature_labels *labels = &join->labels;
    int64_t earlier = join->names.count;
    bool by_id = match_names(&s->labels.ids, &labels->ids, map, error) > 0;
    if (!by_id) {
        names_free(&labels->ids);
        match_names(&s->column_names, &join->names, map, error);
    }
    while (labels->types.count < earlier && !failed(error))
        names_append(&labels->types, "", 0, error);
    for (int64_t j = 0; j < s->cols && !failed(error); j++) {
        if (map[j] != DROPPED)
            continue;
        map[j] = join->names.count;
        append_label(&join->names, &s->column_names, j, error);
        append_label(&labels->types, &s->labels.types, j, error);
        if (by_id)
            append_label(&labels->ids, &s->labels.ids, j, error);
    }
    join->cols = join->names.count;
    name_table_free(&join->known);
    if (!failed(error))
        check_overlap(join, s, map, earlier, s->keyed_columns, error);
    return !failed(error) && names_make_unique(&join->names, error);
}

/* Collective. Every rank adds the columns of the shard that rank `reader` has as `own`. */
static bool join_features(column_join *join, MPI_Comm comm, const shard *shown, int reader,
                          shard *own, parnmf_error *error) {
    bool is_own = reader == comm_rank(comm);
    SCOPED_BY(shard_free)
    shard copy = {.path = shown->path, .cols = shown->cols, .keyed_columns = shown->keyed_columns};
    shard *s = is_own ? own : &copy;
    SCOPED int64_t *map = allocate(s->cols, sizeof *map, error);
    if (!names_all_gather(comm, &s->column_names, error) ||
        !feature_labels_gather(comm, &s->labels, error))
        return false;
    bool alike =
        same_names(&join->names, &s->column_names) && same_names(&join->labels.ids, &s->labels.ids);
    if (!alike && add_features(join, s, map, error) && is_own)
        spill_renumber(own->fragments, own->first_fragment, PARNMF_H, NULL, map, own->threads,
                       error);
    return agree(comm, error);
}

static bool has_labels(const feature_labels *labels) {
    return labels->ids.count > 0 || labels->types.count > 0;
}

bool join_add(column_join *join, MPI_Comm comm, const shard *shards, int64_t count, shard *own,
              parnmf_error *error) {
    bool starts = !join->first_path, keyed = false;
    if (starts && !start_join(join, comm, shards, own, error))
        return false;
    bool labelled = has_labels(&join->labels);
    for (int64_t i = starts; i < count; i++)
        labelled |= has_labels(&shards[i].labels);
    for (int i = starts; i < count; i++) {
        if (!check_joinable(join, &shards[i], error) ||
            (labelled && join->named && !join_features(join, comm, &shards[i], i, own, error)))
            return false;
        if (i == comm_rank(comm))
            keyed = join->all_keyed || shards[i].keyed_columns;
        join->all_keyed &= shards[i].keyed_columns;
        join->cols = max64(join->cols, shards[i].cols);
    }
    bool differs =
        !labelled && own->column_names.count > 0 && !same_names(&join->names, &own->column_names);
    return !all_reduce_int64(comm, differs, MPI_MAX) || join_by_name(join, comm, own, keyed, error);
}

bool join_finish(column_join *join, spill_buffer *fragments, bool numeric, int threads,
                 parnmf_error *error) {
    if (!join->all_keyed || !join->known.slots)
        return true;
    SCOPED int64_t *places = allocate(join->cols, sizeof *places, error);
    return places && keys_sort(&join->names, numeric, places, error) &&
           spill_renumber(fragments, 0, PARNMF_H, NULL, places, threads, error);
}

void join_free(column_join *join) {
    names_free(&join->names);
    feature_labels_free(&join->labels);
    name_table_free(&join->known);
    release(&join->weights);
}
