#include "io/reading/join.h"

#include "base/integers.h"
#include "base/memory.h"
#include "io/reading/keys.h"

#include <string.h>

static void start_with(column_join *join, shard *s) {
    *join = (column_join){.first_path = s->path,
                          .cols = s->cols,
                          .open = s->open_columns,
                          .all_keyed = s->keyed_columns,
                          .names = s->column_names,
                          .weights = s->column_weights};
    s->column_names = (name_list){0};
    s->column_weights = NULL;
}

static bool same_names(const name_list *a, const name_list *b) {
    return a->bytes == b->bytes && (!a->bytes || memcmp(a->text, b->text, (size_t)a->bytes) == 0);
}

static bool same_weights(const column_join *join, const shard *s) {
    if (!join->weights || !s->column_weights)
        return join->weights == s->column_weights;
    return join->cols == s->cols && same_names(&join->names, &s->column_names) &&
           memcmp(join->weights, s->column_weights, (size_t)s->cols * sizeof(double)) == 0;
}

/* Where a name repeats, one shard's second goes with another's second. */
static bool number_names(name_table *known, const name_list *names, int64_t *numbers,
                         parnmf_error *error) {
    SCOPED_BY(names_free) name_list unique = {0};
    return names_append_all(&unique, names->text, names->bytes, error) &&
           names_make_unique(&unique, error) && name_table_add_all(known, &unique, numbers, error);
}

/* Text and triplets name only the columns that they use, so theirs may well differ. */
static bool check_overlap(column_join *join, const shard *s, const int64_t *map,
                          parnmf_error *error) {
    int64_t shared = 0, fewer = min64(join->names.count, s->column_names.count);
    for (int64_t j = 0; j < s->column_names.count; j++)
        shared += map[j] < join->names.count;
    bool keyed = join->all_keyed || s->keyed_columns;
    if (2 * shared >= fewer || (shared > 0 && (keyed || join->warning)))
        return true;
    SCOPED char *text =
        format_text(error,
                    "%s shares %lld of its %lld column names with the shards before it (it has "
                    "'%.40s', they '%.40s'), and shards are joined by name",
                    s->path, (long long)shared, (long long)s->column_names.count,
                    names_get(&s->column_names, 0), names_get(&join->names, 0));
    if (text && shared == 0 && !keyed)
        return fail(error, PARNMF_BAD_INPUT, "%s; name the columns alike", text);
    if (text && !join->warning)
        join->warning = strdup(text);
    return text != NULL;
}

static bool add_by_name(column_join *join, const shard *s, parnmf_error *error) {
    const name_list *names = &s->column_names;
    SCOPED int64_t *map = allocate(names->count, sizeof *map, error);
    if (!map || (!join->known.slots && !number_names(&join->known, &join->names, NULL, error)) ||
        !number_names(&join->known, names, map, error) || !check_overlap(join, s, map, error))
        return false;
    for (int64_t j = 0; j < names->count; j++)
        if (map[j] == join->names.count &&
            !names_append(&join->names, names_get(names, j), names_length(names, j), error))
            return false;
    join->cols = join->names.count;
    return spill_renumber(s->sink->spill, s->sink->first_piece, PARNMF_H, NULL, map, s->threads,
                          error);
}

static bool add_by_position(column_join *join, const shard *s, parnmf_error *error) {
    if (join->open != s->open_columns)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s and %s cannot be stacked, since only one of them states its width",
                    join->first_path, s->path);
    if (!join->open && join->cols != s->cols)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s has %lld columns and %s has %lld, and they have no names to be joined by",
                    join->first_path, (long long)join->cols, s->path, (long long)s->cols);
    join->cols = max64(join->cols, s->cols);
    return true;
}

static bool add_further(column_join *join, const shard *s, parnmf_error *error) {
    bool named = join->names.count > 0 || join->all_keyed;
    if (named != (s->column_names.count > 0 || s->keyed_columns))
        return fail(error, PARNMF_BAD_INPUT, "%s names its columns and %s does not",
                    named ? join->first_path : s->path, named ? s->path : join->first_path);
    if (!same_weights(join, s))
        return fail(error, PARNMF_BAD_INPUT,
                    "%s and %s have different TF-IDF weights; convert them without --tfidf, or "
                    "both together",
                    join->first_path, s->path);
    if (!named)
        return add_by_position(join, s, error);
    bool added = same_names(&join->names, &s->column_names) || add_by_name(join, s, error);
    join->all_keyed &= s->keyed_columns;
    return added;
}

bool join_add(column_join *join, shard *s, parnmf_error *error) {
    if (join->first_path)
        return add_further(join, s, error);
    start_with(join, s);
    return true;
}

bool join_finish(column_join *join, spill_buffer *p, bool numeric, int threads,
                 parnmf_error *error) {
    if (!join->all_keyed || !join->known.slots)
        return true;
    SCOPED int64_t *places = allocate(join->cols, sizeof *places, error);
    return places && keys_sort(&join->names, numeric, places, error) &&
           spill_renumber(p, 0, PARNMF_H, NULL, places, threads, error);
}

void join_free(column_join *join) {
    names_free(&join->names);
    name_table_free(&join->known);
    free(join->weights);
    free(join->warning);
    *join = (column_join){0};
}
