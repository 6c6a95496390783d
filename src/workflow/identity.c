#include "workflow/identity.h"

#include "base/random.h"
#include "io/stored/header.h"
#include "sparse/row_scan.h"
#include "workflow/user_text.h"

#include <string.h>

/* A sum, so that it does not depend on how the names are spread over the ranks. */
static uint64_t hash_names(const name_list *names, int64_t first, uint64_t axis) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < names->count; i++)
        sum += hash_text(random_key(axis, first + i), names_get(names, i));
    return sum;
}

static json_t *names_fingerprint(const dataset *data) {
    uint64_t sum = hash_names(&data->row_names, data->block.first_row, PARNMF_W);
    all_reduce(data->block.comm, &sum, 1, MPI_UINT64_T, MPI_SUM);
    return json_fingerprint(sum + hash_names(&data->column_names, 0, PARNMF_H));
}

static json_t *entries_fingerprint(parnmf_job *job, const row_block *x) {
    uint64_t hashes = 0;
    SCOPED_BY(row_scan_close) row_scan scan = row_scan_open(x, 0);
    while (row_scan_next(&scan, &job->error))
        hashes += rows_hash(&scan.rows, scan.first, job->threads);
    return json_fingerprint(rows_fingerprint(x->comm, hashes, x->rows, x->cols));
}

/* The members go from the most telling to the least, since the first that differs is named. */
bool identify_dataset(parnmf_job *job, const dataset *data, json_t *identity) {
    const row_block *x = &data->block;
    SCOPED char *prepared = preparation_describe(data->recipe);
    json_t *entries = entries_fingerprint(job, x);
    json_t *input = json_pack(
        "{so sI sI sI so so}", "preparation", json_text(prepared ? prepared : "none"), "rows",
        (json_int_t)x->rows, "cols", (json_int_t)x->cols, "nnz", (json_int_t)x->entries,
        "input_fingerprint", entries, "names_fingerprint", names_fingerprint(data));
    if (data->column_ids.count > 0)
        json_object_set_new(input, "ids_fingerprint",
                            json_fingerprint(hash_names(&data->column_ids, 0, PARNMF_H)));
    return job_require(job, json_object_update_new(identity, input) == 0 ? identity : NULL);
}

static identity_difference difference_in(const char *key, const json_t *before, const json_t *now) {
    identity_difference difference;
    size_t style = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);
    SCOPED char *old_text = json_dumps(json_object_get(before, key), style);
    SCOPED char *new_text = json_dumps(json_object_get(now, key), style);
    snprintf(difference.text, sizeof difference.text, "%s was %s and is now %s", key,
             old_text ? old_text : "not set", new_text ? new_text : "not set");
    return difference;
}

identity_difference compare_identities(const json_t *before, json_t *now) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(now, key, value) {
        if (!json_equal(json_object_get(before, key), value))
            return difference_in(key, before, now);
    }
    bool has_options = json_object_get(now, "solver") != NULL;
    bool has_input = json_object_get(now, "nnz") != NULL;
    json_object_foreach((json_t *)before, key, value) {
        bool is_optional = strcmp(key, "sample_rows") == 0 ? has_input : is_stored_if_set(key);
        if (has_options && is_optional && !json_object_get(now, key))
            return difference_in(key, before, now);
    }
    return (identity_difference){""};
}
