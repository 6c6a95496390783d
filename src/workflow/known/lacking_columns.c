#include "workflow/known/lacking_columns.h"

#include "io/reading/reader.h"
#include "io/reading/recipe.h"

#include <string.h>

static bool counts_words(const dataset *data) {
    int format = format_named(json_string_value(json_object_get(data->recipe, "format")));
    bool has_tfidf = data->column_weights && !has_unit_variance(data->recipe);
    return has_tfidf || (format >= 0 && (matrix_formats[format]->is_raw_text ||
                                         matrix_formats[format] == &uci_format));
}

/* Entries that are listed by name cannot name a column of zeros. */
static bool lists_entries_by_name(const dataset *data) {
    return json_is_string(json_object_get(data->recipe, "index_base"));
}

bool lacks_measurements(const settings *s, const dataset *trained, const dataset *data) {
    bool are_zero = counts_words(trained) || counts_words(data) || lists_entries_by_name(data);
    return data->lacking_columns &&
           (s->lacking_columns == LACKING_AUTO ? !are_zero : s->lacking_columns == LACKING_UNKNOWN);
}

bool leave_out_unknown_columns(parnmf_job *job, const dataset *trained, const dataset *data,
                               parnmf_parts *components, double **copy) {
    if (!lacks_measurements(&job->settings, trained, data))
        return true;
    if (recipe_missing(data->recipe) == PARNMF_MISSING_ABSENT)
        return true;
    if (job->settings.lacking_columns == LACKING_AUTO)
        say(job, PARNMF_NOTE,
            "Note: the model's columns that the input lacks count as unknown; if they are words "
            "that did not occur, give `lacking_columns=zero`");
    parnmf_slab *h = &components->h;
    int64_t k = components->k;
    double *values = *copy = allocate_zeroed(h->count * k, sizeof *values, &job->error);
    for (int64_t j = 0; values && j < h->count; j++)
        if (!data->lacking_columns[h->first + j])
            memcpy(values + j * k, h->values + j * k, (size_t)k * sizeof *values);
    h->values = values;
    return job_agree(job);
}
