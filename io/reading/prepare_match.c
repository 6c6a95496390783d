/* The plan that brings new rows into a model's columns. */
#include "io/reading/prepare.h"

#include "base/memory.h"
#include "io/text/numbers.h"

#include <string.h>

static bool match_by_name(const column_facts *source, const column_facts *model, int64_t *targets,
                          parnmf_error *error) {
    if (!source->ids || !model->ids || match_names(source->ids, model->ids, targets, error) == 0)
        match_names(source->names, model->names, targets, error);
    return !failed(error);
}

/* The model's columns were chosen among nameless ones, and are named by their positions there. */
static void match_by_number(const column_facts *source, const column_facts *model,
                            int64_t *targets) {
    for (int64_t j = 0; j < source->cols; j++)
        targets[j] = DROPPED;
    for (int64_t j = 0; j < model->cols; j++) {
        int64_t position = strtoll(names_get(model->names, j), NULL, 10);
        if (position >= 0 && position < source->cols)
            targets[position] = j;
    }
}

int64_t preparation_source_width(const column_facts *model) {
    const json_t *steps = json_object_get(model->recipe, "preparation");
    int64_t among = json_integer_value(json_object_get(steps, "numbered_among"));
    bool numbered = among > 0 && has_column_names(model); /* unless --vocab has named them since */
    for (int64_t j = 0; numbered && j < model->cols; j++)
        numbered = is_all_digits(names_get(model->names, j));
    return numbered ? among : model->cols;
}

static bool refuse_width(const column_facts *source, const column_facts *model,
                         parnmf_error *error) {
    int64_t width = preparation_source_width(model);
    bool model_named = has_column_names(model) && width == model->cols;
    return fail(error, PARNMF_BAD_INPUT,
                "the input has %lld columns and the model was fitted on %lld, and %s",
                (long long)source->cols, (long long)width,
                model_named ? "the input has no names to match them by; give `vocab`"
                            : "the model has no names to match them by");
}

static bool match_columns(const column_facts *source, const column_facts *model, preparation *plan,
                          parnmf_error *error) {
    int64_t width = preparation_source_width(model);
    bool by_number = width != model->cols && source->cols == width;
    bool source_named = has_column_names(source) || source->may_match_none;
    bool by_name = !by_number && source_named && has_column_names(model);
    if (!by_number && !by_name)
        return source->cols == width || refuse_width(source, model, error);
    plan->targets = allocate(source->cols, sizeof *plan->targets, error);
    if (!plan->targets || (by_name && !match_by_name(source, model, plan->targets, error)))
        return false;
    if (by_number)
        match_by_number(source, model, plan->targets);
    bool moves = source->cols != model->cols;
    plan->matched = 0;
    for (int64_t j = 0; j < source->cols; j++) {
        plan->matched += plan->targets[j] != DROPPED;
        moves |= plan->targets[j] != j;
    }
    if (!moves)
        release(&plan->targets);
    return plan->matched > 0 || source->may_match_none ||
           fail(error, PARNMF_BAD_INPUT,
                "none of the input's %lld columns has the name of one of the model's %lld: "
                "its first is '%s', and the model's '%s'",
                (long long)source->cols, (long long)model->cols,
                by_name ? names_get(source->names, 0) : "0", names_get(model->names, 0));
}

bool preparation_match(const column_facts *source, const column_facts *model, preparation *plan,
                       parnmf_error *error) {
    *plan = (preparation){.source_cols = source->cols, .cols = model->cols, .matched = model->cols};
    plan->unit_variance = has_unit_variance(model->recipe);
    bool scaled = has_unit_variance(source->recipe);
    if (source->weights && (!model->weights || scaled != plan->unit_variance))
        return fail(error, PARNMF_BAD_INPUT,
                    "the input was converted with %s, but the model was fitted without it",
                    scaled ? "`unit_variance`" : "`tfidf`");
    if (!match_columns(source, model, plan, error) ||
        !names_append_all(&plan->names, model->names->text, model->names->bytes, error))
        return false;
    if (!model->weights)
        return true;
    plan->weights = allocate(model->cols, sizeof *plan->weights, error);
    if (!plan->weights)
        return false;
    memcpy(plan->weights, model->weights, (size_t)model->cols * sizeof *plan->weights);
    return preparation_find_factors(source, plan, error);
}

bool *preparation_lacking_columns(const preparation *plan, parnmf_error *error) {
    bool *lacking =
        plan->matched < plan->cols ? allocate(plan->cols, sizeof *lacking, error) : NULL;
    if (lacking)
        memset(lacking, true, (size_t)plan->cols);
    for (int64_t j = 0; lacking && j < plan->source_cols; j++)
        if (plan->targets[j] != DROPPED)
            lacking[plan->targets[j]] = false;
    return lacking;
}
