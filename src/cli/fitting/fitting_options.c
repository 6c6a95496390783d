#include "cli/fitting/fitting_options.h"

#include "base/memory.h"
#include "solver/solver.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { KEY_SIZE = 32 };

static bool parse_grid(const char *text, void *field) {
    parnmf_options *options = field;
    char *end = NULL;
    long rows = strtol(text, &end, 10);
    long cols = *end == 'x' || *end == 'X' ? strtol(end + 1, &end, 10) : 0;
    options->grid_rows = (int)rows;
    options->grid_cols = (int)cols;
    return !*end && rows > 0 && cols > 0 && rows <= INT_MAX && cols <= INT_MAX;
}

static bool parse_refine(const char *text, void *field) {
    char *end = NULL;
    long rounds = strtol(text, &end, 10);
    bool automatic = strcmp(text, "auto") == 0;
    *(int *)field = automatic ? PARNMF_REFINE_AUTO : (int)rounds;
    return automatic || (end != text && !*end && rounds >= 0 && rounds <= INT_MAX);
}

#define FIELD(name) offsetof(parnmf_options, name)

const option_row k_option[] = {{"k", OPTION_COUNT, FIELD(k), "K", .letter = 'k', .required = true,
                                .help = "the number of parts (topics)"},
                               {0}};

const option_row fitting_options[] = {
    {"loss", OPTION_CHOICE, FIELD(loss), .choices = loss_names,
     .help = "what to minimize; kl suits counts (default: frobenius)"},
    {"solver", OPTION_CHOICE, FIELD(solver), .choices = solver_names,
     .help = "auto is hals, or amu for kl; mu is plain Lee and Seung"},
    {"init", OPTION_CHOICE, FIELD(init), .choices = init_names, .help = "the start"},
    {"seed", OPTION_INT64, FIELD(seed), "N", .help = "of the start (default: 0)"},
    {"tol", OPTION_AMOUNT, FIELD(tol), "T",
     .help = "relative tolerance; 0 never stops early (default: 0.0001)"},
    {"max-iter", OPTION_COUNT, FIELD(max_iter), "N", .help = "the most iterations (default: 1000)"},
    {"refine", OPTION_CUSTOM, FIELD(refine), "auto|ROUNDS", .parse = parse_refine,
     .help = "the search for a better optimum; 0 is the plain algorithm"},
    {"l1-w", OPTION_AMOUNT, FIELD(l1_w), "A", .help = "L1 penalty on W, for fewer parts in a row"},
    {"l1-h", OPTION_AMOUNT, FIELD(l1_h), "A", .help = "L1 penalty on H, for fewer terms in a part"},
    {"l2-w", OPTION_AMOUNT, FIELD(l2_w), "A", .help = "L2 penalty on W"},
    {"l2-h", OPTION_AMOUNT, FIELD(l2_h), "A", .help = "L2 penalty on H"},
    {"precision", OPTION_CHOICE, FIELD(precision), .choices = precision_names,
     .help = "of the factors (default: single)"},
    {"grid", OPTION_CUSTOM, 0, "RxC", .parse = parse_grid,
     .help = "the grid of ranks (default: the one with the least traffic)"},
    {0}};

static const option_row *const tables[] = {k_option, fitting_options};

/* In a model, "loss" is the value reached. */
static void name_key(const option_row *row, char key[KEY_SIZE]) {
    snprintf(key, KEY_SIZE, "%s", row->choices == loss_names ? "loss_function" : row->name);
    for (char *dash = strchr(key, '-'); dash; dash = strchr(dash, '-'))
        *dash = '_';
}

static json_t *value_of(const option_row *row, const void *field) {
    switch (row->type) {
    case OPTION_COUNT:
        return json_integer(*(const int *)field);
    case OPTION_INT64:
        return json_integer(*(const int64_t *)field);
    case OPTION_AMOUNT:
        return json_real(*(const double *)field);
    case OPTION_CHOICE:
        return json_string(row->choices[*(const int *)field]);
    default:
        return NULL;
    }
}

static void set_value(const option_row *row, const json_t *value, void *field) {
    if (row->type == OPTION_COUNT && json_is_integer(value))
        *(int *)field = (int)json_integer_value(value);
    if (row->type == OPTION_INT64 && json_is_integer(value))
        *(int64_t *)field = json_integer_value(value);
    if (row->type == OPTION_AMOUNT && json_is_number(value))
        *(double *)field = json_number_value(value);
    for (int i = 0; row->choices && json_is_string(value) && row->choices[i]; i++)
        if (strcmp(row->choices[i], json_string_value(value)) == 0)
            *(int *)field = i;
}

json_t *fitting_options_to_json(const parnmf_options *options) {
    json_t *object = json_object();
    for (int t = 0; t < LENGTH_OF(tables); t++)
        for (const option_row *row = tables[t]; row->name; row++) {
            char key[KEY_SIZE];
            name_key(row, key);
            json_object_set_new(object, key, value_of(row, (const char *)options + row->offset));
        }
    return object;
}

void fitting_options_from_json(const json_t *object, parnmf_options *options) {
    for (int t = 0; t < LENGTH_OF(tables); t++)
        for (const option_row *row = tables[t]; row->name; row++) {
            char key[KEY_SIZE];
            name_key(row, key);
            set_value(row, json_object_get(object, key), (char *)options + row->offset);
        }
}

static char *shown(const json_t *value) {
    return json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

job_difference compare_jobs(const json_t *before, json_t *now) {
    job_difference difference = {""};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(now, key, value) {
        if (json_equal(json_object_get(before, key), value))
            continue;
        SCOPED char *old_text = shown(json_object_get(before, key));
        SCOPED char *new_text = shown(value);
        snprintf(difference.text, sizeof difference.text, "%s was %s and is now %s", key,
                 old_text ? old_text : "not set", new_text ? new_text : "set");
        break;
    }
    return difference;
}
