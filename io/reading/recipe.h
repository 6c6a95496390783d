/* The part of a recipe that says how a matrix was read, so that new rows can be read alike. A
 * recipe is a JSON object that models and converted files store. NULL is accepted for an empty
 * one. */
#pragma once

#include "io/reading/reader.h"

/* Adds to a new recipe, or to that of a converted file. `base` is the one that the indices turned
 * out to have, or BASE_AUTO if the format leaves no choice. */
bool recipe_record_reading(json_t *recipe, const matrix_format *format,
                           const input_options *options, index_base base, parnmf_error *error);

bool recipe_has_format(const json_t *recipe, const matrix_format *format);

parnmf_missing recipe_missing(const json_t *recipe);

/* New rows in a model's format are read as its own were, unless the options say otherwise. */
void recipe_follow(const json_t *recipe, const matrix_format *format, input_options *options);

/* Whether the matrix was read with --transpose. */
bool recipe_transposes(const json_t *recipe);

/* Whether the options transpose a file that has this recipe. */
bool recipe_needs_transposing(const json_t *recipe, const input_options *options);

/* What is left of a file's recipe once the file is transposed; new, or NULL. */
json_t *recipe_after_transposing(const json_t *recipe);
