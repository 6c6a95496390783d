/* Results in words, from the JSON that the library gives. Call these on the first rank alone. */
#pragma once

#include "cli/program.h"

void print_fit(const program *p, const json_t *result);
void print_transform(const program *p, const json_t *result);
void print_consensus(const program *p, const json_t *result);
void print_written(const program *p, const json_t *result);
void print_info(const program *p, const json_t *result);
void print_plan(const program *p, const json_t *result);
void print_generate(const program *p, const json_t *result);
void print_topics(const program *p, const json_t *result);
void print_sweep(const program *p, const json_t *result);

/* From parnmf_run_top_terms, for a model of k topics. */
void print_first_topics(const json_t *topics, int k);

/* A member of an object. `has` is false if it is absent, null or false. */
static inline bool has(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value) && !json_is_false(value);
}

static inline double number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static inline const char *text(const json_t *object, const char *key) {
    return has(object, key) ? json_string_value(json_object_get(object, key)) : "";
}
