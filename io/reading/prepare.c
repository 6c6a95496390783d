#include "io/reading/prepare.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/features.h"
#include "io/reading/keys.h"
#include "io/text/numbers.h"
#include "io/text/stop_words.h"
#include "io/text/words.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_MIN_DF = 2,
    DEFAULT_MIN_DOCUMENTS = 100 /* among fewer, most words are in one document only */
};

bool parse_df_limit(const char *text, void *limit) {
    char *end = NULL;
    double value = strtod(text, &end);
    *(df_limit *)limit = (df_limit){is_all_digits(text) ? DF_COUNT : DF_SHARE, value};
    return end != text && *end == '\0' && value >= 0 && value <= (is_all_digits(text) ? 0x1p53 : 1);
}

static bool has_source(const stop_lists *lists, const char *source) {
    for (int i = 0; i < lists->count; i++)
        if (strcmp(lists->sources[i], source) == 0)
            return true;
    return false;
}

bool parse_stop_list(const char *text, void *field) {
    stop_lists *lists = field;
    if (strcmp(text, "none") == 0)
        lists->count = 0;
    if (!has_source(lists, text) && lists->count < MAX_STOP_LISTS)
        lists->sources[lists->count++] = text;
    return *text && has_source(lists, text);
}

static bool drops_columns(const prepare_options *options) {
    return options->min_df.kind || options->max_df.kind || options->max_terms ||
           options->stop_words.count || options->drop_numbers || options->variable_genes;
}

bool prepare_options_any(const prepare_options *options) {
    return options->tfidf || options->unit_variance || drops_columns(options);
}

bool has_unit_variance(const json_t *recipe) {
    return json_is_true(json_object_get(json_object_get(recipe, "preparation"), "unit_variance"));
}

static double in_documents(df_limit limit, int64_t rows, double unlimited) {
    return limit.kind == DF_UNLIMITED ? unlimited
           : limit.kind == DF_SHARE   ? limit.value * (double)rows
                                      : limit.value;
}

/* A file of stop words adds to the default list. */
prepare_options prepare_options_for_text(prepare_options options, int64_t rows) {
    text_defaults defaults = options.for_text;
    stop_lists *lists = &options.stop_words;
    options.raw_text = true;
    if (defaults.stop_words && !has_source(lists, "english") && !has_source(lists, "none"))
        lists->sources[lists->count++] = "english";
    options.drop_numbers |= defaults.drop_numbers;
    options.tfidf |= defaults.tfidf && !options.unit_variance;
    if (defaults.min_df && !options.min_df.kind && rows >= DEFAULT_MIN_DOCUMENTS &&
        in_documents(options.max_df, rows, INFINITY) >= DEFAULT_MIN_DF)
        options.min_df = (df_limit){DF_COUNT, DEFAULT_MIN_DF};
    return options;
}

static bool is_folded_ascii(const char *name) {
    while (*name && !(*name & 0x80) && !(*name >= 'A' && *name <= 'Z'))
        name++;
    return !*name;
}

static bool drop_by_name(const prepare_options *options, const column_facts *source,
                         int64_t *targets, parnmf_error *error) {
    SCOPED_BY(name_table_free) name_table words = {0};
    parnmf_error own = {0};
    for (int i = 0; i < options->stop_words.count; i++)
        if (!stop_words_load(options->stop_words.sources[i], options->raw_text, &words, &own))
            return fail(error, own.status,
                        "`stop_words` takes english, none or a file of words: %s", own.message);
    if (words.names.count == 0 && !options->drop_numbers)
        return true;
    if (source->cols > 0 && !has_column_names(source))
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "%s needs the columns' names, and the input has none; give `vocab`",
                    options->drop_numbers ? "`drop_numbers`" : "`stop_words`");
    for (int64_t j = 0; j < source->cols && !failed(error); j++) {
        const char *name = names_get(source->names, j);
        SCOPED char *folded = is_folded_ascii(name) ? NULL : fold_case(name, strlen(name), error);
        name = folded ? folded : name;
        if (name_table_find(&words, name, strlen(name)) >= 0 ||
            (options->drop_numbers && is_all_digits(name)))
            targets[j] = DROPPED;
    }
    return !failed(error);
}

static bool drop_by_frequency(const prepare_options *options, const column_counts *counts,
                              int64_t *targets, parnmf_error *error) {
    double least = in_documents(options->min_df, counts->rows, 0);
    double most = in_documents(options->max_df, counts->rows, INFINITY);
    if (most < least)
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "`max_df` comes to %g rows, fewer than the %g of `min_df`", most, least);
    for (int64_t j = 0; j < counts->cols; j++)
        if (counts->documents[j] < least || counts->documents[j] > most)
            targets[j] = DROPPED;
    return true;
}

static int by_falling_score(const void *left, const void *right, void *scores) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    double difference = ((double *)scores)[b] - ((double *)scores)[a];
    return difference < 0 ? -1 : difference > 0 ? 1 : (a > b) - (a < b);
}

static bool keep_highest(int64_t cap, double *scores, int64_t cols, int64_t *targets,
                         parnmf_error *error) {
    SCOPED int64_t *kept = allocate(cols, sizeof *kept, error);
    if (failed(error))
        return false;
    int64_t count = 0;
    for (int64_t j = 0; j < cols; j++)
        if (targets[j] != DROPPED)
            kept[count++] = j;
    qsort_r(kept, (size_t)count, sizeof *kept, by_falling_score, scores);
    for (int64_t i = cap; i < count; i++)
        targets[kept[i]] = DROPPED;
    return true;
}

static bool choose_columns(const prepare_options *options, const column_facts *source,
                           const column_counts *counts, const gene_sums *genes, preparation *plan,
                           parnmf_error *error) {
    if (!drops_columns(options))
        return true;
    int64_t *targets = plan->targets = allocate_zeroed(source->cols, sizeof *targets, error);
    if (!targets || !drop_by_name(options, source, targets, error) ||
        !drop_by_frequency(options, counts, targets, error) ||
        (options->max_terms &&
         !keep_highest(options->max_terms, counts->totals, source->cols, targets, error)))
        return false;
    if (options->variable_genes) {
        SCOPED double *scores = gene_overdispersions(genes, counts, targets, error);
        if (!scores || !keep_highest(options->variable_genes, scores, source->cols, targets, error))
            return false;
    }
    plan->cols = 0;
    for (int64_t j = 0; j < source->cols; j++)
        if (targets[j] != DROPPED)
            targets[j] = plan->cols++;
    plan->matched = plan->cols;
    if (plan->cols == source->cols)
        release(&plan->targets);
    return true;
}

/* New data's repeated names are matched in their order. If only the second TBCE is kept, it would
 * be taken for the first, so the kept columns then get the distinct names: TBCE-1. */
static bool distinguish_repeats(const column_facts *source, preparation *plan,
                                parnmf_error *error) {
    SCOPED_BY(names_free) name_list among_all = {0};
    SCOPED_BY(names_free) name_list among_kept = {0};
    if (!names_copy_unique(source->names, &among_all, error) ||
        !keep_names(&among_all, plan->targets, error) ||
        !names_copy_unique(&plan->names, &among_kept, error))
        return false;
    if (same_names(&among_all, &among_kept))
        return true;
    names_free(&plan->names);
    return names_append_all(&plan->names, among_all.text, among_all.bytes, error);
}

static bool name_columns(const column_facts *source, bool raw_text, preparation *plan,
                         parnmf_error *error) {
    if (!has_column_names(source) && !plan->targets)
        return true;
    for (int64_t j = 0; j < source->cols && !failed(error); j++)
        if (preparation_target(plan, j) != DROPPED)
            append_name_or_number(&plan->names, source->names, j, error);
    bool may_repeat = has_column_names(source) && !raw_text;
    return !failed(error) &&
           (!plan->targets || !may_repeat || distinguish_repeats(source, plan, error));
}

/* For `tfidf`, idf = 1 + ln((1 + rows) / (1 + rows that have the column)), as in scikit-learn.
 * Values that are weighted already keep their weights. */
static bool choose_weights(const column_facts *source, const column_counts *counts,
                           const gene_sums *genes, preparation *plan, parnmf_error *error) {
    plan->weights = allocate(plan->cols, sizeof *plan->weights, error);
    if (!plan->weights)
        return false;
    for (int64_t j = 0; j < source->cols; j++) {
        int64_t target = preparation_target(plan, j);
        if (target != DROPPED)
            plan->weights[target] =
                source->weights ? source->weights[j]
                : plan->unit_variance
                    ? unit_variance_weight(genes, counts, j)
                    : 1 + log((double)(counts->rows + 1) / (counts->documents[j] + 1));
    }
    return preparation_find_factors(source, plan, error);
}

bool preparation_find_factors(const column_facts *source, preparation *plan, parnmf_error *error) {
    plan->factors = allocate_zeroed(plan->cols, sizeof *plan->factors, error);
    if (!plan->factors)
        return false;
    bool changes = !source->weights;
    for (int64_t j = 0; j < source->cols; j++) {
        int64_t target = preparation_target(plan, j);
        double carried = source->weights ? source->weights[j] : 1;
        if (target != DROPPED)
            plan->factors[target] = plan->weights[target] / carried;
        changes |= target == DROPPED || plan->factors[target] != 1;
    }
    if (!changes)
        release(&plan->factors);
    return true;
}

static json_t *limit_as_json(df_limit limit) {
    return limit.kind == DF_SHARE   ? json_real(limit.value)
           : limit.kind == DF_COUNT ? json_integer((json_int_t)limit.value)
                                    : NULL;
}

/* One source is a string, and several are a list. */
static json_t *sources_as_json(const stop_lists *lists) {
    if (lists->count <= 1)
        return lists->count ? json_string(lists->sources[0]) : NULL;
    json_t *sources = json_array();
    for (int i = 0; i < lists->count; i++)
        json_array_append_new(sources, json_string(lists->sources[i]));
    return sources;
}

/* A converted file brings the record of its own preparation, which this adds to. */
static bool record(const prepare_options *options, const column_facts *source,
                   const preparation *plan, json_t *recipe, parnmf_error *error) {
    bool numbered = plan->targets && !has_column_names(source);
    json_auto_t *steps = json_object();
    /* Setting a key to NULL does nothing. */
    json_object_set_new(steps, "stop_words", sources_as_json(&options->stop_words));
    json_object_set_new(steps, "drop_numbers", options->drop_numbers ? json_true() : NULL);
    json_object_set_new(steps, "min_df", limit_as_json(options->min_df));
    json_object_set_new(steps, "max_df", limit_as_json(options->max_df));
    json_object_set_new(steps, "max_terms",
                        options->max_terms ? json_integer(options->max_terms) : NULL);
    json_object_set_new(steps, "variable_genes",
                        options->variable_genes ? json_integer(options->variable_genes) : NULL);
    json_object_set_new(steps, plan->unit_variance ? "unit_variance" : "tfidf",
                        plan->weights ? json_true() : NULL);
    json_object_set_new(steps, "numbered_among", numbered ? json_integer(source->cols) : NULL);
    json_object_update_missing(steps, json_object_get(recipe, "preparation"));
    return (steps &&
            (json_object_size(steps) == 0 || json_object_set(recipe, "preparation", steps) == 0)) ||
           fail(error, PARNMF_NO_MEMORY, "out of memory for the recipe");
}

static void sum_over_ranks(MPI_Comm comm, const prepare_options *options, column_counts *counts,
                           gene_sums *genes) {
    counts->rows = all_reduce_int64(comm, counts->rows, MPI_SUM);
    all_reduce(comm, counts->documents, counts->cols, MPI_DOUBLE, MPI_SUM);
    if (options->max_terms || options->unit_variance)
        all_reduce(comm, counts->totals, counts->cols, MPI_DOUBLE, MPI_SUM);
    if (prepares_genes(options))
        gene_sums_share(comm, genes, counts->cols);
}

static bool check_steps(const prepare_options *options, const column_facts *source,
                        parnmf_error *error) {
    bool scaled = has_unit_variance(source->recipe);
    if (source->weights &&
        (options->variable_genes || (scaled ? options->tfidf : options->unit_variance)))
        return fail(error, PARNMF_BAD_INPUT,
                    "the input was converted with %s, and this preparation needs its counts",
                    scaled ? "`unit_variance`" : "`tfidf`");
    return !options->tfidf || !options->unit_variance ||
           fail(error, PARNMF_BAD_ARGUMENT, "give `tfidf` or `unit_variance`, not both");
}

static bool refuse_if_empty(const preparation *plan, bool raw_text, const json_t *recipe,
                            parnmf_error *error) {
    if (plan->source_cols == 0 && raw_text)
        return fail(error, PARNMF_BAD_INPUT, "the text has no word of two or more characters");
    if (plan->cols > 0 || plan->source_cols == 0)
        return true;
    SCOPED char *steps = preparation_describe(recipe);
    return fail(error, PARNMF_BAD_INPUT, "none of the input's %lld columns is left by %s",
                (long long)plan->source_cols, steps ? steps : "the preparation");
}

bool preparation_plan(MPI_Comm comm, const prepare_options *options, const column_facts *source,
                      column_counts *counts, gene_sums *genes, preparation *plan, json_t *recipe,
                      parnmf_error *error) {
    *plan = (preparation){.source_cols = source->cols, .cols = source->cols};
    plan->matched = plan->cols;
    plan->unit_variance = source->weights ? has_unit_variance(recipe) : options->unit_variance;
    prepare_options steps = *options;
    if (check_steps(&steps, source, error) && prepare_options_any(&steps)) {
        sum_over_ranks(comm, &steps, counts, genes);
        choose_columns(&steps, source, counts, genes, plan, error);
    }
    if (!failed(error) && name_columns(source, steps.raw_text, plan, error) &&
        (!(steps.tfidf || steps.unit_variance || source->weights) ||
         choose_weights(source, counts, genes, plan, error)) &&
        record(&steps, source, plan, recipe, error))
        refuse_if_empty(plan, steps.raw_text, recipe, error);
    return agree(comm, error);
}

bool preparation_apply(const preparation *plan, csr *rows, int threads, parnmf_error *error) {
    if (plan->targets && !columns_move(rows, plan->targets, plan->cols, threads, error))
        return false;
    return !plan->factors ||
           (plan->unit_variance ? scale_genes : columns_weigh)(rows, plan->factors, threads, error);
}

void preparation_free(preparation *plan) {
    free(plan->targets);
    free(plan->factors);
    free(plan->weights);
    names_free(&plan->names);
    *plan = (preparation){0};
}

static void describe_step(const char *option, const json_t *value, char *text, size_t size) {
    SCOPED char *number =
        json_is_number(value) ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) : NULL;
    const char *argument = number ? number : json_string_value(value);
    size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%s%s%s", used ? " " : "", option, argument ? " " : "",
             argument ? argument : "");
}

char *preparation_describe(const json_t *recipe) {
    static const char *const steps[][2] = {{"feature_type", "--feature-type"},
                                           {"stop_words", "--stop-words"},
                                           {"drop_numbers", "--drop-numbers"},
                                           {"min_df", "--min-df"},
                                           {"max_df", "--max-df"},
                                           {"max_terms", "--max-terms"},
                                           {"variable_genes", "--variable-genes"},
                                           {"unit_variance", "--unit-variance"},
                                           {"tfidf", "--tfidf"}};
    char text[1024] = "";
    for (int i = 0; i < LENGTH_OF(steps); i++) {
        const json_t *value = json_object_get(json_object_get(recipe, "preparation"), steps[i][0]);
        for (size_t j = 0; j < json_array_size(value); j++)
            describe_step(steps[i][1], json_array_get(value, j), text, sizeof text);
        if (value && !json_is_array(value))
            describe_step(steps[i][1], value, text, sizeof text);
    }
    return *text ? strdup(text) : NULL;
}
