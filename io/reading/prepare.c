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

bool parse_ngrams(const char *text, void *ngrams) {
    *(int *)ngrams = *text - '0';
    return *text >= '1' && *text <= '0' + LONGEST_PHRASE && !text[1];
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

/* A file of stop words adds to the default lists, and a built-in one replaces them. */
prepare_options prepare_options_for_text(prepare_options options, int64_t rows) {
    text_defaults defaults = options.for_text;
    stop_lists *lists = &options.stop_words;
    options.raw_text = true;
    for (int i = 0; i < lists->count; i++)
        defaults.stop_words &= !is_built_in_list(lists->sources[i]);
    if (defaults.stop_words)
        lists->sources[lists->count++] = "auto";
    options.drop_numbers |= defaults.drop_numbers;
    options.tfidf |= defaults.tfidf && !options.unit_variance;
    if (defaults.min_df && !options.min_df.kind && rows >= DEFAULT_MIN_DOCUMENTS &&
        in_documents(options.max_df, rows, INFINITY) >= DEFAULT_MIN_DF)
        options.min_df = (df_limit){DF_COUNT, DEFAULT_MIN_DF};
    return options;
}

bool column_survey_begin(column_survey *survey, const prepare_options *options,
                         const column_facts *source, parnmf_error *error) {
    return !has_source(&options->stop_words, "auto") || !has_column_names(source) ||
           census_begin(&survey->census, source->names, error);
}

bool column_survey_add(column_survey *survey, const prepare_options *options, const csr *rows,
                       int threads, parnmf_error *error) {
    return !prepare_options_any(options) ||
           (column_counts_add(&survey->counts, rows, error) &&
            (!prepares_genes(options) || gene_sums_add(&survey->genes, rows, error)) &&
            (!survey->census.word_of || census_add(&survey->census, rows, threads, error)));
}

void column_survey_free(column_survey *survey) {
    column_counts_free(&survey->counts);
    gene_sums_free(&survey->genes);
    census_free(&survey->census);
}

static bool is_unwanted(const prepare_options *options, const name_table *stop_words,
                        const char *word, size_t length, parnmf_error *error) {
    return find_folded(stop_words, word, length, error) >= 0 ||
           (options->drop_numbers && length > 0 && strspn(word, "0123456789") == length);
}

/* A phrase goes if its first or last word does, so "bank of england" stays and "bank of" does not.
 */
static bool drop_by_name(const prepare_options *options, const column_facts *source,
                         const language_census *census, int64_t *targets, parnmf_error *error) {
    SCOPED_BY(name_table_free) name_table words = {0};
    parnmf_error own = {0};
    for (int i = 0; i < options->stop_words.count; i++)
        if (!stop_words_load(options->stop_words.sources[i], options->raw_text, &words, &own))
            return fail(
                error, own.status,
                "`stop_words` takes auto, none, a language such as french, or a file of words: %s",
                own.message);
    if (words.names.count == 0 && !options->drop_numbers &&
        !has_source(&options->stop_words, "auto"))
        return true;
    if (source->cols > 0 && !has_column_names(source))
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "%s needs the columns' names, and the input has none; give `vocab`",
                    options->drop_numbers ? "`drop_numbers`" : "`stop_words`");
    census_function_words(census, &words, error);
    for (int64_t j = 0; j < source->cols && !failed(error); j++) {
        const char *name = names_get(source->names, j);
        const char *space = options->ngrams > 1 ? strrchr(name, ' ') : NULL;
        if (is_unwanted(options, &words, name, space ? strcspn(name, " ") : strlen(name), error) ||
            (space && is_unwanted(options, &words, space + 1, strlen(space + 1), error)))
            targets[j] = DROPPED;
    }
    return !failed(error);
}

static void drop_by_frequency(const prepare_options *options, const column_counts *counts,
                              int64_t *targets) {
    double least = in_documents(options->min_df, counts->rows, 0);
    double most = in_documents(options->max_df, counts->rows, INFINITY);
    for (int64_t j = 0; j < counts->cols; j++)
        if (rows_with_column(counts, j) < least || rows_with_column(counts, j) > most)
            targets[j] = DROPPED;
}

static bool check_frequencies(const prepare_options *options, int64_t rows, parnmf_error *error) {
    double least = in_documents(options->min_df, rows, 0);
    double most = in_documents(options->max_df, rows, INFINITY);
    return least <= most ||
           fail(error, PARNMF_BAD_ARGUMENT,
                "`max_df` comes to %g rows, fewer than the %g of `min_df`", most, least);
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

bool drop_unwanted_terms(const prepare_options *options, const column_facts *source,
                         const column_survey *survey, int64_t kept_before, int64_t *targets,
                         parnmf_error *error) {
    drop_by_frequency(options, &survey->counts, targets);
    return drop_by_name(options, source, &survey->census, targets, error) &&
           (!options->max_terms ||
            keep_highest(max64(options->max_terms - kept_before, 0), survey->counts.totals,
                         source->cols, targets, error));
}

static bool choose_columns(const prepare_options *options, const column_facts *source,
                           const column_survey *survey, preparation *plan, parnmf_error *error) {
    const column_counts *counts = &survey->counts;
    if (!drops_columns(options))
        return true;
    int64_t *targets = plan->targets = allocate_zeroed(source->cols, sizeof *targets, error);
    if (!targets || !check_frequencies(options, counts->rows, error) ||
        !drop_unwanted_terms(options, source, survey, 0, targets, error))
        return false;
    if (options->variable_genes) {
        SCOPED double *scores = gene_overdispersions(&survey->genes, counts, targets, error);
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

double inverse_frequency(double rows, double rows_with_term) {
    return 1 + log((rows + 1) / (rows_with_term + 1));
}

/* Values that are weighted already keep their weights. */
static bool choose_weights(const column_facts *source, const column_counts *counts,
                           const gene_sums *genes, preparation *plan, parnmf_error *error) {
    plan->weights = allocate(plan->cols, sizeof *plan->weights, error);
    if (!plan->weights)
        return false;
    for (int64_t j = 0; j < source->cols; j++) {
        int64_t target = preparation_target(plan, j);
        if (target != DROPPED)
            plan->weights[target] = source->weights       ? source->weights[j]
                                    : plan->unit_variance ? unit_variance_weight(genes, counts, j)
                                                          : inverse_frequency((double)counts->rows,
                                                                              counts->documents[j]);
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

/* One source is a string, and several are a list. "auto" gives way to the languages that it found.
 */
static json_t *sources_as_json(const stop_lists *lists, const language_census *census) {
    json_auto_t *sources = json_array();
    for (int i = 0; i < lists->count; i++)
        if (strcmp(lists->sources[i], "auto") != 0)
            json_array_append_new(sources, json_string(lists->sources[i]));
    for (int l = 0; census->word_of && l < LANGUAGE_COUNT; l++)
        if (census_main_languages(census) >> l & 1)
            json_array_append_new(sources, json_string(languages[l].name));
    return json_incref(json_array_size(sources) > 1 ? sources : json_array_get(sources, 0));
}

/* A converted file brings the record of its own preparation, which this adds to. */
static bool record(const prepare_options *options, const column_facts *source,
                   const language_census *census, const preparation *plan, json_t *recipe,
                   parnmf_error *error) {
    bool numbered = plan->targets && !has_column_names(source);
    json_auto_t *steps = json_object();
    /* Setting a key to NULL does nothing. */
    json_object_set_new(steps, "ngrams",
                        options->ngrams > 1 ? json_integer(options->ngrams) : NULL);
    json_object_set_new(steps, "stop_words", sources_as_json(&options->stop_words, census));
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

void column_survey_share(MPI_Comm comm, const prepare_options *options, column_survey *survey) {
    column_counts *counts = &survey->counts;
    counts->rows = all_reduce_int64(comm, counts->rows, MPI_SUM);
    all_reduce(comm, counts->documents, counts->cols, MPI_DOUBLE, MPI_SUM);
    if (counts->unknown)
        all_reduce(comm, counts->unknown, counts->cols, MPI_DOUBLE, MPI_SUM);
    if (options->max_terms || options->unit_variance)
        all_reduce(comm, counts->totals, counts->cols, MPI_DOUBLE, MPI_SUM);
    if (prepares_genes(options))
        gene_sums_share(comm, &survey->genes, counts->cols);
    if (survey->census.word_of)
        census_share(comm, &survey->census);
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
                      column_survey *survey, preparation *plan, json_t *recipe,
                      parnmf_error *error) {
    *plan = (preparation){.source_cols = source->cols, .cols = source->cols};
    plan->matched = plan->cols;
    plan->unit_variance = source->weights ? has_unit_variance(recipe) : options->unit_variance;
    if (check_steps(options, source, error) && prepare_options_any(options)) {
        column_survey_share(comm, options, survey);
        choose_columns(options, source, survey, plan, error);
    }
    if (!failed(error) && name_columns(source, options->raw_text, plan, error) &&
        (!(options->tfidf || options->unit_variance || source->weights) ||
         choose_weights(source, &survey->counts, &survey->genes, plan, error)) &&
        record(options, source, &survey->census, plan, recipe, error))
        refuse_if_empty(plan, options->raw_text, recipe, error);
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
                                           {"ngrams", "--ngrams"},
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
