/* parnmf info: describes matrices, models, checkpoints and sweeps. A description is a JSON object,
 * which is printed as it is or as a line for each member. */
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/reading_options.h"
#include "cli/user_text.h"
#include "comm/collective.h"
#include "io/describe.h"
#include "io/stored/model.h"
#include "io/stored/sweep.h"

#include <string.h>

enum { LABEL_WIDTH = 26 };

typedef struct {
    input_options input;
    double buffer;
} info_settings;

static void put(json_t *object, const char *key, json_t *value) {
    json_object_set_new(object, key, value ? value : json_null());
}

static json_t *commonest_columns(const matrix_description *d) {
    const name_list *names = &d->stream.in.column_names;
    json_t *list = json_array();
    for (int i = 0; i < d->commonest_count; i++) {
        int64_t j = d->commonest[i];
        char label[LABEL_SIZE];
        json_array_append_new(list, json_text(names->count ? names_get(names, j)
                                                           : numbered_label(PARNMF_H, j, label)));
    }
    return list;
}

static void put_values(json_t *object, const matrix_statistics *statistics) {
    put(object, "sum", json_real(statistics->sum));
    put(object, "min", json_real(statistics->least));
    put(object, "max", json_real(statistics->greatest));
    put(object, "whole_numbers", json_boolean(!statistics->fractional));
    put(object, "negative_values", json_integer(statistics->negatives));
}

static json_t *matrix_json(const matrix_description *d, int shards, bool transposed) {
    const loader *in = &d->stream.in;
    int64_t rows = in->rows, cols = d->stream.plan.cols;
    SCOPED char *steps = preparation_describe(in->recipe);
    json_t *object = json_object();
    put(object, "format", json_string(in->format->title));
    if (shards > 1)
        put(object, "shards", json_integer(shards));
    put(object, "samples",
        json_sprintf(transposed ? "not %s, but the other axis" : "%s", in->format->samples));
    put(object, "rows", json_integer(rows));
    put(object, "cols", json_integer(cols));
    put(object, "nnz", json_integer(d->statistics.entries));
    put(object, "density", json_real((double)d->statistics.entries / (double)rows / (double)cols));
    put(object, "empty_rows", json_integer(rows - d->statistics.filled_rows));
    put(object, "empty_cols", json_integer(d->empty_columns));
    put_values(object, &d->statistics);
    put(object, "row_names", json_boolean(in->has_row_names));
    put(object, "column_names", json_boolean(in->column_names.count > 0));
    put(object, "commonest", commonest_columns(d));
    if (json_object_get(in->recipe, "index_base"))
        json_object_set(object, "index_base", json_object_get(in->recipe, "index_base"));
    if (steps)
        put(object, "preparation", json_text(steps));
    json_object_update_missing(object, in->details);
    return object;
}

static json_t *describe_matrix(session *s, const info_settings *settings, int count,
                               char *const *paths) {
    SCOPED_BY(matrix_description_free) matrix_description d = {0};
    if (!matrix_describe(s->comm, s->threads, &(parnmf_input){count, (const char *const *)paths},
                         &settings->input, buffer_bytes(settings->buffer), &d, &s->error))
        return NULL;
    say_notes(s, &d.stream.in.notes);
    return matrix_json(&d, count, settings->input.transpose);
}

static void print_value(json_t *value) {
    const char *key = NULL, *separator = "";
    json_t *member = NULL;
    if (json_is_string(value))
        write_visible(stdout, json_string_value(value));
    else if (json_is_integer(value))
        printf("%lld", json_integer_value(value));
    else if (json_is_real(value))
        printf("%.10g", json_real_value(value));
    else if (json_is_boolean(value))
        printf("%s", json_is_true(value) ? "yes" : "no");
    else if (json_array_size(value) + json_object_size(value) == 0)
        printf("none");
    for (size_t i = 0; i < json_array_size(value); i++, separator = ", ") {
        printf("%s", separator);
        print_value(json_array_get(value, i));
    }
    json_object_foreach(value, key, member) {
        printf("%s", separator);
        write_visible(stdout, key);
        printf(": ");
        print_value(member);
        separator = "; ";
    }
}

static void print_description(json_t *description) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(description, key, value) {
        int width = write_visible(stdout, key);
        printf("%*s", (int)max64(LABEL_WIDTH - width, 1), "");
        print_value(value);
        putchar('\n');
    }
}

/* Takes over the description, which is NULL after a failure. */
static bool add_description(session *s, json_t *all, const char *path, json_t *description) {
    if (failed(&s->error))
        return false;
    json_t *named = json_pack("{s:o}", "file", json_text(path));
    json_object_update_missing_new(named, description);
    if (s->rank == 0 && !s->json) {
        printf("%s", json_array_size(all) ? "\n" : "");
        print_description(named);
    }
    if (json_array_append_new(all, named) != 0)
        record_failure(&s->error, PARNMF_NO_MEMORY, "out of memory describing %s", path);
    return agree(s->comm, &s->error);
}

/* Matrices are shards of one, as they are to every command. */
static bool run_info(session *s, const void *settings) {
    json_auto_t *all = json_array();
    int matrices = 0;
    for (int i = 0; i < s->operand_count; i++) {
        char *path = s->operands[i];
        stored_kind kind = kind_of_file(s->comm, path);
        if (kind == STORED_OTHER)
            s->operands[matrices++] = path;
        else if (!add_description(s, all, path,
                                  kind != STORED_SWEEP ? model_describe(s->comm, path, &s->error)
                                                       : sweep_describe(s->comm, path, &s->error)))
            return false;
    }
    if (matrices > 0 && !add_description(s, all, s->operands[0],
                                         describe_matrix(s, settings, matrices, s->operands)))
        return false;
    print_json(s, json_array_size(all) == 1 ? json_incref(json_array_get(all, 0))
                                            : json_pack("{s:O}", "files", all));
    return true;
}

const command info_command = {
    "info",
    "FILE...",
    "Describe a matrix, a model, a checkpoint or a sweep",
    .min_operands = 1,
    .groups = (const option_group[]){READING_GROUPS(offsetof(info_settings, input)),
                                     {"Streaming", buffer_option, offsetof(info_settings, buffer)},
                                     {0}},
    .settings_size = sizeof(info_settings),
    .run = run_info};
