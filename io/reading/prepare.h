/* Preparation: choosing columns and weighting values. It has three steps, so that it serves rows
 * that are streamed as well as rows in memory: count the columns (column_survey_add), plan, then
 * apply the plan to any run of rows. */
#pragma once

#include "base/names.h"
#include "io/reading/features.h"
#include "io/reading/genes.h"
#include "io/text/language_census.h"

#include <jansson.h>

/* A number of documents, or a share of them. {0} is no limit. */
typedef struct {
    enum { DF_UNLIMITED, DF_COUNT, DF_SHARE } kind;
    double value;
} df_limit;

/* Which steps raw text gets where no option speaks of them. */
typedef struct {
    bool stop_words, drop_numbers, min_df, tfidf;
} text_defaults;

enum { MAX_STOP_LISTS = 16, LONGEST_PHRASE = 5 };

typedef enum { FULL_TOKENIZER, PLAIN_TOKENIZER } tokenizer_kind;

typedef struct {
    int count;
    const char *sources[MAX_STOP_LISTS + 1]; /* built-in lists and files; one is spare */
} stop_lists;

/* {0} changes nothing. */
typedef struct {
    bool tfidf;
    bool drop_numbers; /* the columns whose names are all digits */
    df_limit min_df, max_df;
    int64_t max_terms; /* 0: no cap */
    stop_lists stop_words;
    int variable_genes; /* 0: all */
    bool unit_variance;
    const char *feature_type; /* for choose_features, which comes before all the rest */
    tokenizer_kind tokenizer; /* these two act while raw text is read */
    int ngrams;               /* the most words in a term; 0 is 1 */
    text_defaults for_text;
    bool raw_text; /* set by prepare_options_for_text */
} prepare_options;

/* An option's parser: "5" is a count and "0.5" or "1.0" a share, as in scikit-learn. */
bool parse_df_limit(const char *text, void *limit);

/* An option's parser, which adds to a stop_lists. "none" undoes those before it. */
bool parse_stop_list(const char *text, void *lists);

/* An option's parser, of 1 to LONGEST_PHRASE. */
bool parse_ngrams(const char *text, void *ngrams);

/* Applies the defaults. Call it once the input is known to be raw text, of so many rows. */
prepare_options prepare_options_for_text(prepare_options options, int64_t rows);

/* False if preparation_plan() needs no counts, since it will change nothing. */
bool prepare_options_any(const prepare_options *options);

/* Whether a plan needs gene_sums, and a model gets marker scores. */
static inline bool prepares_genes(const prepare_options *options) {
    return options->variable_genes || options->unit_variance;
}

/* Whether the weights that go with a recipe are those of `unit_variance`, and not of `tfidf`. */
bool has_unit_variance(const json_t *recipe);

/* What is known of a matrix's columns, alike on every rank. All of it is borrowed. */
typedef struct {
    int64_t cols;
    const name_list *names; /* empty if there are none */
    const double *weights;  /* the weights that its values carry already, or NULL */
    const json_t *recipe;   /* or NULL */
    const name_list *ids;   /* gene IDs; empty or NULL if there are none */
    bool may_match_none;    /* a caller's few texts may have no word that a model knows */
} column_facts;

static inline bool has_column_names(const column_facts *facts) {
    return facts->names->count > 0;
}

/* What a pass over this rank's rows finds for a plan. {0} may be freed. */
typedef struct {
    column_counts counts;
    gene_sums genes;
    language_census census;
} column_survey;

/* Local. Begins a survey of what the options need, and then adds canonical rows to it. */
bool column_survey_begin(column_survey *survey, const prepare_options *options,
                         const column_facts *source, parnmf_error *error);
bool column_survey_add(column_survey *survey, const prepare_options *options, const csr *rows,
                       int threads, parnmf_error *error);
void column_survey_free(column_survey *survey);

/* Collective. Sums it over the ranks. */
void column_survey_share(MPI_Comm comm, const prepare_options *options, column_survey *survey);

/* Marks columns as DROPPED by their names and frequencies, and those beyond `max_terms`. */
bool drop_unwanted_terms(const prepare_options *options, const column_facts *source,
                         const column_survey *survey, int64_t kept_before, int64_t *targets,
                         parnmf_error *error);

/* The weight under `tfidf`, as in scikit-learn. */
double inverse_frequency(double rows, double rows_with_term);

/* A plan, alike on every rank. {0} may be freed. */
typedef struct {
    int64_t source_cols, cols;
    int64_t *targets;   /* each source column's new place or DROPPED; NULL if none moves */
    double *factors;    /* each new column's multiplier; NULL for none */
    bool unit_variance; /* if not, rows get length 1 after the factors */
    name_list names;    /* of the new columns. If the source has none and loses columns, these are
                           their old positions, from 0. Move them into dataset.column_names. */
    double *weights;    /* of the new columns, or NULL. Move them into dataset.column_weights. */
    int64_t matched;    /* how many of the new columns the source has */
} preparation;

static inline int64_t preparation_target(const preparation *plan, int64_t column) {
    return plan->targets ? plan->targets[column] : column;
}

/* Collective. Plans for a matrix of its own, and adds the key "preparation" to the recipe. Sums
 * the survey over the ranks, in place. */
bool preparation_plan(MPI_Comm comm, const prepare_options *options, const column_facts *source,
                      column_survey *survey, preparation *plan, json_t *recipe,
                      parnmf_error *error);

/* Local, with the same outcome on every rank. Plans to bring new rows into a model's columns and
 * weights: by gene ID if they share one, by name if both have names, or else by position. Fails if
 * no column matches. */
bool preparation_match(const column_facts *source, const column_facts *model, preparation *plan,
                       parnmf_error *error);

/* new_terms.c. Columns can join a model's if both have names, and they are not genes. They must
 * pass the model's own preparation, unless the given options replace a step of it. */
bool may_add_terms(const column_facts *source, const column_facts *model);
prepare_options options_for_new_terms(prepare_options given, const json_t *recipe, bool raw_text,
                                      double earlier_rows);

/* Collective. Extends the plan of preparation_match. Sums the survey over the ranks, in place. */
bool preparation_add_terms(MPI_Comm comm, const prepare_options *options,
                           const column_facts *source, column_survey *survey, double earlier_rows,
                           preparation *plan, parnmf_error *error);

/* A new array that marks the model's columns that no source column goes to; NULL if there are none.
 */
bool *preparation_lacking_columns(const preparation *plan, parnmf_error *error);

/* How many columns a nameless input must have to suit a model. */
int64_t preparation_source_width(const column_facts *model);

/* The last step of both kinds of plan: factors[j] = the plan's weight / the weight that the
 * source's values carry already. */
bool preparation_find_factors(const column_facts *source, preparation *plan, parnmf_error *error);

/* Local. Replaces canonical rows by their prepared form, canonical too. */
bool preparation_apply(const preparation *plan, csr *rows, int threads, parnmf_error *error);

void preparation_free(preparation *plan);

/* The recipe's preparation as options, such as "--min-df 2 --tfidf", in a new string; NULL if there
 * was none. */
char *preparation_describe(const json_t *recipe);
