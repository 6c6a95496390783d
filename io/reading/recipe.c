#include "io/reading/recipe.h"

#include "base/choices.h"

#include <string.h>

static void record_text(json_t *recipe, const char *key, const char *text) {
    if (text && json_object_set_new(recipe, key, json_string(text)) != 0)
        json_object_set_new(recipe, key, json_string("(not UTF-8)"));
}

/* For the record only: new rows inherit none of these, and a resumed fit does not compare them. */
static void record_given_options(const input_options *o, json_t *recipe) {
    static const char *const answers[] = {[ANSWER_YES] = "yes", [ANSWER_NO] = "no"};
    static const char *const marks[] = {[DECIMAL_POINT] = "point", [DECIMAL_COMMA] = "comma"};
    record_text(recipe, "vocab", o->vocab);
    record_text(recipe, "row_names", o->row_names);
    record_text(recipe, "id_field", o->id_field);
    record_text(recipe, "header", answers[o->header]);
    record_text(recipe, "name_column", answers[o->name_column]);
    record_text(recipe, "column_roles", o->columns);
    record_text(recipe, "triplet", o->triplet);
    record_text(recipe, "delimiter", o->delimiter ? (char[]){o->delimiter, 0} : NULL);
    record_text(recipe, "decimal", marks[o->decimal]);
}

static json_t *base_as_json(index_base base) {
    return base == BASE_AUTO    ? NULL
           : base == BASE_NAMES ? json_string("names")
                                : json_integer(base == BASE_ONE);
}

static index_base base_from_json(const json_t *base) {
    return !base                      ? BASE_AUTO
           : json_is_string(base)     ? BASE_NAMES
           : json_integer_value(base) ? BASE_ONE
                                      : BASE_ZERO;
}

bool recipe_record_reading(json_t *recipe, const matrix_format *format,
                           const input_options *options, index_base base, parnmf_error *error) {
    record_given_options(options, recipe);
    json_object_del(recipe, "missing"); /* that of a converted file */
    record_text(recipe, "missing", options->missing ? missing_names[options->missing] : NULL);
    if (format->is_raw_text && options->prepare.tokenizer == FULL_TOKENIZER)
        record_text(recipe, "tokenizer", "full");
    json_t *reading = json_pack("{s:s, s:b, s:s*, s:s*, s:o*}", "format", format->name, "transpose",
                                options->transpose, "layer", options->layer, "text_field",
                                options->text_field, "index_base", base_as_json(base));
    /* A converted file's own recipe tells of the original, in whose format new rows may come. */
    return json_object_update_missing_new(recipe, reading) == 0 ||
           fail(error, PARNMF_BAD_ARGUMENT, "`layer` and `text_field` take UTF-8 text");
}

static const char *text_of(const json_t *recipe, const char *key) {
    return json_string_value(json_object_get(recipe, key));
}

/* Titles are compared, since csv, table and triplets are one format under three names. */
parnmf_missing recipe_missing(const json_t *recipe) {
    int missing = choice_named(text_of(recipe, "missing"), missing_names);
    return missing > 0 ? (parnmf_missing)missing : PARNMF_MISSING_NONE;
}

bool recipe_has_format(const json_t *recipe, const matrix_format *format) {
    int recorded = format_named(text_of(recipe, "format"));
    return recorded >= 0 && strcmp(matrix_formats[recorded]->title, format->title) == 0;
}

/* An AnnData in memory has the layers of its file, and records in memory have a file's fields. */
static bool is_file_of_memory(const json_t *recipe, const matrix_format *format) {
    return format == &h5ad_format ? recipe_has_format(recipe, &arrays_format)
                                  : format->is_raw_text && recipe_has_format(recipe, &texts_format);
}

/* Text in any form is cut into terms as the model's was. A recipe of raw text that names no
 * tokenizer had the plain one. */
static void follow_tokenizing(const json_t *recipe, const matrix_format *format,
                              prepare_options *options) {
    int recorded = format_named(text_of(recipe, "format"));
    bool plain =
        recorded >= 0 && matrix_formats[recorded]->is_raw_text && !text_of(recipe, "tokenizer");
    json_int_t ngrams =
        json_integer_value(json_object_get(json_object_get(recipe, "preparation"), "ngrams"));
    options->tokenizer = plain ? PLAIN_TOKENIZER : FULL_TOKENIZER;
    options->ngrams = format->is_raw_text ? (int)min64(ngrams, LONGEST_PHRASE) : 0;
}

void recipe_follow(const json_t *recipe, const matrix_format *format, input_options *options) {
    if (recipe)
        follow_tokenizing(recipe, format, &options->prepare);
    if (recipe_missing(recipe) && !options->missing_is_given)
        options->missing = recipe_missing(recipe);
    bool same_format = recipe_has_format(recipe, format);
    if (!same_format && !is_file_of_memory(recipe, format))
        return;
    options->inherited_layer = !options->layer && text_of(recipe, "layer");
    if (!options->layer)
        options->layer = text_of(recipe, "layer");
    if (!options->text_field)
        options->text_field = text_of(recipe, "text_field");
    if (!same_format)
        return;
    index_base base = base_from_json(json_object_get(recipe, "index_base"));
    if (options->index_base == BASE_AUTO && !(base == BASE_NAMES && options->vocab))
        options->index_base = base;
    options->inherited_transpose =
        !options->transpose && !options->no_transpose && recipe_transposes(recipe);
    options->transpose |= options->inherited_transpose;
    options->model_turned_back = json_is_true(json_object_get(recipe, "turned_back"));
}

bool recipe_transposes(const json_t *recipe) {
    return json_is_true(json_object_get(recipe, "transpose"));
}

/* A model passes its --transpose on only to a file in the state that its own input was in: both
 * from `convert --transpose`, or neither. */
bool recipe_needs_transposing(const json_t *recipe, const input_options *options) {
    return options->transpose && (!options->inherited_transpose ||
                                  recipe_transposes(recipe) == options->model_turned_back);
}

json_t *recipe_after_transposing(const json_t *recipe) {
    return recipe_transposes(recipe) ? json_pack("{sb}", "turned_back", true) : NULL;
}
