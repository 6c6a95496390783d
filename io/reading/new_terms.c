/* Adds the columns that a model lacks to the plan that brings new rows into its own. */
#include "io/reading/prepare.h"

#include "base/memory.h"
#include "io/text/stop_words.h"

#include <math.h>
#include <string.h>

static df_limit limit_from_json(const json_t *limit) {
    return (df_limit){!limit                   ? DF_UNLIMITED
                      : json_is_integer(limit) ? DF_COUNT
                                               : DF_SHARE,
                      json_number_value(limit)};
}

/* A recipe names only the main languages that "auto" found. */
static void follow_stop_lists(const json_t *sources, bool raw_text, stop_lists *lists) {
    bool has_language = false;
    for (size_t i = 0; i == 0 || i < json_array_size(sources); i++) {
        const char *source =
            json_string_value(json_is_array(sources) ? json_array_get(sources, i) : sources);
        if (source && parse_stop_list(source, lists))
            has_language |= is_built_in_list(source) && strcmp(source, "none") != 0;
    }
    if (has_language && raw_text)
        parse_stop_list("auto", lists);
}

bool may_add_terms(const column_facts *source, const column_facts *model) {
    const json_t *steps = json_object_get(model->recipe, "preparation");
    bool of_genes = model->ids->count > 0 || json_object_get(steps, "variable_genes") ||
                    has_unit_variance(model->recipe);
    return has_column_names(source) && has_column_names(model) && !of_genes &&
           preparation_source_width(model) == model->cols;
}

prepare_options options_for_new_terms(prepare_options given, const json_t *recipe, bool raw_text,
                                      double earlier_rows) {
    const json_t *steps = json_object_get(recipe, "preparation");
    prepare_options options = {.drop_numbers = json_is_true(json_object_get(steps, "drop_numbers")),
                               .min_df = limit_from_json(json_object_get(steps, "min_df")),
                               .max_df = limit_from_json(json_object_get(steps, "max_df")),
                               .max_terms = json_integer_value(json_object_get(steps, "max_terms")),
                               .stop_words = given.stop_words,
                               .ngrams = (int)json_integer_value(json_object_get(steps, "ngrams")),
                               .raw_text = raw_text};
    if (options.max_df.kind == DF_COUNT)
        options.max_df = (df_limit){DF_SHARE, options.max_df.value / fmax(earlier_rows, 1)};
    if (given.min_df.kind || !options.min_df.kind)
        options.min_df = given.min_df.kind ? given.min_df : (df_limit){DF_COUNT, 1};
    if (given.max_terms)
        options.max_terms = given.max_terms;
    if (given.stop_words.count == 0)
        follow_stop_lists(json_object_get(steps, "stop_words"), raw_text, &options.stop_words);
    return options;
}

/* A new term's IDF is as if the earlier rows had lacked it. */
static bool append_columns(const column_facts *source, const column_counts *counts,
                           const int64_t *chosen, double earlier_rows, preparation *plan,
                           parnmf_error *error) {
    if (plan->weights &&
        !reserve(&plan->weights, &(int64_t){0}, plan->cols + source->cols, sizeof(double), error))
        return false;
    for (int64_t j = 0; j < source->cols && !failed(error); j++) {
        if (chosen[j] == DROPPED)
            continue;
        if (plan->weights)
            plan->weights[plan->cols] =
                inverse_frequency(earlier_rows + (double)counts->rows, counts->documents[j]);
        names_append(&plan->names, names_get(source->names, j), names_length(source->names, j),
                     error);
        plan->targets[j] = plan->cols++;
        plan->matched++;
    }
    release(&plan->factors);
    return !failed(error) && (!plan->weights || preparation_find_factors(source, plan, error));
}

bool preparation_add_terms(MPI_Comm comm, const prepare_options *options,
                           const column_facts *source, column_survey *survey, double earlier_rows,
                           preparation *plan, parnmf_error *error) {
    column_survey_share(comm, options, survey);
    const column_counts *counts = &survey->counts;
    SCOPED int64_t *chosen = allocate(source->cols, sizeof *chosen, error);
    if (!chosen || !plan->targets || counts->rows == 0)
        return chosen != NULL;
    for (int64_t j = 0; j < source->cols; j++)
        chosen[j] = plan->targets[j] == DROPPED && counts->documents[j] > 0 ? 0 : DROPPED;
    return drop_unwanted_terms(options, source, survey, plan->cols, chosen, error) &&
           append_columns(source, counts, chosen, earlier_rows, plan, error);
}
