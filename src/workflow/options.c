#include "workflow/option_table.h"

#include "base/choices.h"
#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "io/text/stop_words.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

settings settings_create(void) {
    parnmf_options fit = parnmf_default_options();
    fit.loss = PARNMF_LOSS_AUTO;
    return (settings){.given = json_object(),
                      .fit = fit,
                      .checkpoint_every = 600,
                      .sweep = {.restarts = 10, .trials = 3},
                      .documents = 3,
                      .document_topics = 3,
                      .cpus_per_task = 1};
}

void settings_free(settings *s) {
    json_decref(s->given);
}

static bool is_listed(const char *word, const char *list, const char *separator) {
    for (size_t length = 0; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, separator);
        if (strlen(word) == length && strncmp(word, list, length) == 0)
            return true;
    }
    return false;
}

const parnmf_option *parnmf_option_at(const char *task, int index) {
    for (const option_row *row = option_table; row->shown.name; row++)
        if ((!task || !row->tasks || is_listed(task, row->tasks, " ")) && index-- == 0)
            return &row->shown;
    return NULL;
}

static const option_row *row_named(const char *name) {
    const option_row *row = option_table;
    while (row->shown.name && strcmp(row->shown.name, name) != 0)
        row++;
    return row->shown.name ? row : NULL;
}

static bool parse_amount(const char *text, double *amount) {
    char *end = NULL;
    *amount = strtod(text, &end);
    return end != text && !*end && isfinite(*amount) && *amount >= 0;
}

bool parse_whole(const char *text, int64_t limit, int64_t *whole) {
    char *end = NULL;
    errno = 0;
    *whole = strtoll(text, &end, 10);
    if (end != text && !*end)
        return errno == 0 && *whole >= 0 && *whole <= limit;
    double amount = 0;
    if (!parse_amount(text, &amount) || amount != floor(amount) || amount >= (double)limit)
        return false;
    *whole = (int64_t)amount;
    return true;
}

static bool parse_value(const option_row *row, const char *text, void *field) {
    int64_t whole = PARNMF_REFINE_AUTO;
    switch (row->type) {
    case OPTION_SWITCH:
        *(bool *)field = strcmp(text, "yes") == 0;
        return is_listed(text, "yes no", " ");
    case OPTION_COUNT:
    case OPTION_POSITIVE:
    case OPTION_ROUNDS: {
        bool automatic = row->type == OPTION_ROUNDS && strcmp(text, "auto") == 0;
        bool parsed = automatic || parse_whole(text, INT_MAX, &whole);
        *(int *)field = (int)whole;
        return parsed && (whole > 0 || row->type != OPTION_POSITIVE);
    }
    case OPTION_INT64:
        return parse_whole(text, INT64_MAX, field);
    case OPTION_AMOUNT:
        return parse_amount(text, field);
    case OPTION_TEXT:
        *(const char **)field = text;
        return *text != '\0';
    case OPTION_CHOICE:
        return (*(int *)field = choice_named(text, row->shown.choices)) >= 0;
    case OPTION_CUSTOM:
        return row->parse(text, field);
    }
    return false;
}

static bool refuse_value(const option_row *row, const char *text, parnmf_error *error) {
    static const char *const by_type[OPTION_CUSTOM + 1] = {
        [OPTION_SWITCH] = "yes or no",
        [OPTION_COUNT] = "a whole number, 0 or more",
        [OPTION_POSITIVE] = "a whole number, 1 or more",
        [OPTION_INT64] = "a whole number, 0 or more",
        [OPTION_AMOUNT] = "a number, 0 or more"};
    const char *expected = by_type[row->type] ? by_type[row->type] : row->shown.value_name;
    char choices[256] = "";
    for (const char *const *word = row->shown.choices; word && *word; word++, expected = choices)
        snprintf(strchr(choices, '\0'), sizeof choices - strlen(choices), "%s%s",
                 *choices ? "|" : "", *word);
    if (row == row_named("k"))
        expected = "a whole number, or for a sweep K,FROM-TO[:STEP],... from 1 to 4096";
    return fail(error, PARNMF_BAD_ARGUMENT, "`%s` takes %s, not '%s'", row->shown.name, expected,
                text);
}

/* A text that is refused changes nothing. */
bool settings_set(settings *s, const char *name, const char *text, parnmf_error *error) {
    const option_row *row = row_named(name);
    if (!row)
        return fail(error, PARNMF_BAD_ARGUMENT, "there is no option '%s'", name);
    json_auto_t *kept = json_string_nocheck(text); /* a path need not be UTF-8 */
    settings changed = *s;
    if (kept && !parse_value(row, json_string_value(kept), (char *)&changed + row->offset))
        return refuse_value(row, text, error);
    if (!was_given(s, name))
        json_object_set_new(s->given, name, json_array());
    if (json_array_append(json_object_get(s->given, name), kept) != 0)
        return fail(error, PARNMF_NO_MEMORY, "out of memory for the option `%s`", name);
    *s = changed;
    s->input.missing = s->fit.missing;
    s->input.missing_is_given = was_given(s, "missing");
    return true;
}

bool check_single_k(const settings *s, parnmf_error *error) {
    return !was_given(s, "k") || s->fit.k != SEVERAL_KS ||
           fail(error, PARNMF_BAD_ARGUMENT, "`k` takes a whole number; only a sweep takes a list");
}

bool names_a_file(const char *name, const char *text) {
    const option_row *row = row_named(name);
    const char *takes = row && row->shown.value_name ? row->shown.value_name : "";
    return strncmp(takes, "FILE", 4) == 0 && !(strstr(takes, "LANGUAGE") && is_built_in_list(text));
}

json_t *given_reading_options(const settings *s) {
    json_t *chosen = json_object();
    for (const option_row *row = option_table; row->shown.name; row++)
        if (is_listed(row->shown.group, "Reading Preparation", " "))
            json_object_set_new(chosen, row->shown.name,
                                json_copy(json_object_get(s->given, row->shown.name)));
    return chosen;
}

static json_t *value_json(const option_row *row, const void *field) {
    if (row->type == OPTION_AMOUNT)
        return json_real(*(const double *)field);
    if (row->type == OPTION_INT64)
        return json_integer(*(const int64_t *)field);
    int value = *(const int *)field;
    for (int i = 0; row->shown.choices && row->shown.choices[i]; i++)
        if (i == value)
            return json_string(row->shown.choices[i]);
    return row->type == OPTION_ROUNDS && value < 0 ? json_string("auto") : json_integer(value);
}

static size_t offset_in_fit(const option_row *row) {
    return row->offset - offsetof(settings, fit);
}

json_t *fit_options_to_json(const parnmf_options *options) {
    parnmf_options defaults = parnmf_default_options();
    json_t *object = json_pack("{si}", "k", options->k);
    for (const option_row *row = option_table; row->shown.name; row++) {
        if (!row->stored_as)
            continue;
        json_auto_t *value = value_json(row, (const char *)options + offset_in_fit(row));
        json_auto_t *usual = value_json(row, (const char *)&defaults + offset_in_fit(row));
        if (!row->if_set || !json_equal(value, usual))
            json_object_set(object, row->stored_as, value);
    }
    return object;
}

bool is_stored_if_set(const char *name) {
    const option_row *row = row_named(name);
    return row && row->if_set;
}

void fit_options_from_json(const json_t *object, parnmf_options *options) {
    for (const option_row *row = option_table; row->shown.name; row++) {
        const json_t *value = row->stored_as ? json_object_get(object, row->stored_as) : NULL;
        SCOPED char *number = json_is_number(value) ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
        const char *text = number ? number : json_string_value(value);
        parnmf_options changed = *options;
        if (text && parse_value(row, text, (char *)&changed + offset_in_fit(row)))
            *options = changed;
    }
}

/* A new object of all that the ranks must agree on, whether it was set by name or directly. */
static json_t *settings_json(const settings *s) {
    const parnmf_options *fit = &s->fit;
    json_t *all = json_copy(s->given);
    json_object_del(all, "threads");
    json_object_update_new(all, fit_options_to_json(fit));
    if (fit->k == SEVERAL_KS)
        json_object_set(all, "k", json_object_get(s->given, "k"));
    json_object_update_new(all, json_pack("{sb s[ii] sb sb}", "svd_bound", fit->svd_bound, "grid",
                                          fit->grid_rows, fit->grid_cols, "start_w",
                                          fit->start_w != NULL, "start_h", fit->start_h != NULL));
    return all;
}

static uint64_t hash_of_member(const json_t *object, const char *key) {
    SCOPED char *text = json_dumps(json_object_get(object, key), JSON_ENCODE_ANY);
    return text ? hash_text(0, text) : 0;
}

bool settings_agree(MPI_Comm comm, const settings *s, parnmf_error *error) {
    if (comm_size(comm) == 1)
        return !failed(error);
    json_auto_t *own = settings_json(s);
    const char *keys[MOST_OPTIONS] = {"start_w", "start_h"};
    uint64_t hashes[MOST_OPTIONS] = {0}, first[MOST_OPTIONS];
    int count = 2;
    for (const option_row *row = option_table; row->shown.name; row++)
        keys[count++] = row->stored_as ? row->stored_as : row->shown.name;
    for (int i = 0; i < count; i++)
        hashes[i] = hash_of_member(own, keys[i]);
    memcpy(first, hashes, sizeof first);
    broadcast(comm, 0, first, 1, sizeof first);
    for (int i = 0; i < count; i++)
        if (first[i] != hashes[i])
            record_failure(error, PARNMF_BAD_ARGUMENT, "ranks 0 and %d differ in the option %s",
                           comm_rank(comm), i < 2 ? keys[i] : option_table[i - 2].shown.name);
    return agree(comm, error);
}

int64_t buffer_bytes(const settings *s) {
    double megabytes = s->buffer > 0 ? fmin(s->buffer, 1e9) : 1000;
    return (int64_t)fmax(1e6 * megabytes, 1000);
}
