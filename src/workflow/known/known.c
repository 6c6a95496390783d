#include "workflow/known/known.h"

#include "io/reading/keys.h"
#include "io/text/words.h"
#include "workflow/outputs.h"
#include "workflow/user_text.h"

#include <math.h>
#include <string.h>

/* W makes up for a fixed component's scale, and must stay within single precision. */
static const double most_scale = 1e25;

static int count_of(const known_components *known) {
    return known->placed.fixed + known->placed.seeded;
}

bool known_open(parnmf_job *job, known_components *known, parnmf_options *options) {
    table_source fix = job->settings.fix, seeds = job->settings.seed_words;
    parnmf_error *error = &job->error;
    protect_file(job, fix.path);
    protect_file(job, seeds.path);
    if (!check_all_or_none(job, job->comm, options->known, "the known components") ||
        !check_all_or_none(job, job->comm, fix.memory, "the table for `fix`") ||
        !check_all_or_none(job, job->comm, seeds.memory, "the table for `seed_words`"))
        return false;
    if (options->known && (is_given(fix) || is_given(seeds)))
        return fail(error, PARNMF_BAD_ARGUMENT, "give known, or `fix` and `seed_words`, not both");
    if (is_given(fix) && !component_table_open(job->comm, fix, &known->fixed, error))
        return false;
    if (seeds.path)
        read_seed_words(seeds.path, &known->seeded, error);
    else if (seeds.memory)
        component_table_open(job->comm, seeds, &known->seeded, error);
    known->placed =
        options->known ? *options->known : (parnmf_known){known->fixed.k, known->seeded.k};
    options->known = known->placed.fixed || known->placed.seeded ? &known->placed : NULL;
    return job_agree(job);
}

/* One that was given without a name keeps the name of its place. */
static json_t *name_of(const known_components *known, int c) {
    const name_list *names = c < known->fixed.k ? &known->fixed.names : &known->seeded.names;
    int place = c < known->fixed.k ? c : c - known->fixed.k;
    return place < names->count ? json_text(names_get(names, place))
                                : json_sprintf("topic_%d", c + 1);
}

void known_identify(const known_components *known, json_t *identity) {
    json_auto_t *names = json_array();
    for (int c = 0; c < min64(count_of(known), PARNMF_MAX_K); c++)
        json_array_append_new(names, name_of(known, c));
    if (known->placed.fixed > 0)
        json_object_set_new(identity, "fix", json_integer(known->placed.fixed));
    if (known->placed.seeded > 0)
        json_object_set_new(identity, "seed_words", json_integer(known->placed.seeded));
    if (count_of(known) > 0)
        json_object_set(identity, "component_names", names);
}

static bool place_fixed(parnmf_job *job, const known_components *known, const dataset *data) {
    const component_table *table = &known->fixed;
    long long cols = data->block.cols;
    SCOPED_BY(preparation_free) preparation plan = {0};
    if (!component_table_match(table, data, &plan, &job->error))
        return false;
    if (plan.matched < max64(cols, table->length))
        say(job, PARNMF_NOTE,
            "Note: %lld of the %lld terms of %s are among the matrix's %lld columns; in any other "
            "column the fixed components are zero",
            (long long)plan.matched, (long long)table->length, table->title, cols);
    return component_table_place(table, &plan, (range){0, cols}, count_of(known), known->values,
                                 &job->error);
}

/* Each name's number in the table, once its case is folded. */
static int64_t *number_folded(const name_list *names, name_table *table, parnmf_error *error) {
    int64_t *numbers = allocate(names->count, sizeof *numbers, error);
    for (int64_t i = 0; i < names->count && !failed(error); i++) {
        SCOPED char *folded = fold_case(names_get(names, i), names_length(names, i), error);
        numbers[i] = folded ? name_table_add(table, folded, strlen(folded), error) : -1;
    }
    return numbers;
}

/* Seed words match columns in any case. */
static bool place_seeds(parnmf_job *job, const known_components *known, const dataset *data) {
    const component_table *table = &known->seeded;
    parnmf_error *error = &job->error;
    if (data->column_names.count == 0 || table->terms.count == 0)
        return fail(error, PARNMF_BAD_INPUT, "`seed_words` are matched by name, and %s",
                    table->terms.count ? "the matrix's columns have none; give `vocab`"
                                       : "the table's rows have none");
    SCOPED_BY(name_table_free) name_table folded = {0};
    SCOPED_BY(names_free) name_list absent = {0};
    SCOPED int64_t *of_column = number_folded(&data->column_names, &folded, error);
    int64_t distinct = folded.names.count, stride = count_of(known);
    SCOPED int64_t *of_word = number_folded(&table->terms, &folded, error);
    SCOPED bool *is_seed = allocate_zeroed(distinct, (size_t)table->k, error);
    for (int64_t word = 0; word < table->length && !failed(error); word++) {
        if (of_word[word] >= distinct)
            names_append(&absent, names_get(&table->terms, word), names_length(&table->terms, word),
                         error);
        for (int c = 0; of_word[word] < distinct && c < table->k; c++)
            is_seed[of_word[word] * table->k + c] |= table->values[word * table->k + c] > 0;
    }
    for (int64_t j = 0; j < data->block.cols && !failed(error); j++)
        for (int c = 0; c < table->k; c++)
            known->values[j * stride + known->fixed.k + c] = is_seed[of_column[j] * table->k + c];
    if (absent.count > 0)
        say(job, PARNMF_WARNING,
            "the input lacks these seed words, or its preparation dropped them: %s",
            names_listed(&absent).text);
    return !failed(error);
}

static bool check_values(known_components *known, int64_t cols, parnmf_error *error) {
    int count = count_of(known);
    double *sums = known->sums = allocate_zeroed(count, sizeof *sums, error);
    for (int64_t i = 0; sums && i < cols * count; i++)
        sums[i % count] += known->values[i] >= 0 ? known->values[i] : (double)NAN;
    for (int c = 0; sums && c < count; c++) {
        json_auto_t *name = name_of(known, c);
        if (!isfinite(sums[c]))
            return fail(error, PARNMF_BAD_INPUT,
                        "the known component '%s' has a value that is negative or not finite",
                        json_string_value(name));
        if (c < known->placed.fixed && (sums[c] > most_scale || sums[c] < 1 / most_scale))
            return fail(error, PARNMF_BAD_INPUT,
                        "the fixed component '%s' sums to %g over the matrix's columns, and must "
                        "sum to between %g and %g",
                        json_string_value(name), sums[c], 1 / most_scale, most_scale);
    }
    return sums != NULL;
}

static bool fill_values(parnmf_job *job, known_components *known, const dataset *data) {
    int64_t size = data->block.cols * count_of(known);
    if (!(known->values = allocate_zeroed(size, sizeof(double), &job->error)))
        return false;
    if (known->placed.h)
        memcpy(known->values, known->placed.h, (size_t)size * sizeof(double));
    known->placed.h = known->values;
    return (known->fixed.k == 0 || place_fixed(job, known, data)) &&
           (known->seeded.k == 0 || place_seeds(job, known, data)) &&
           check_values(known, data->block.cols, &job->error);
}

bool known_place(parnmf_job *job, known_components *known, const dataset *data, json_t *identity) {
    if (all_reduce_int64(job->comm, count_of(known), MPI_MAX) == 0)
        return true;
    uint64_t hash = (uint64_t)known->placed.fixed;
    if (fill_values(job, known, data))
        hash += checksum_of(known->values, 0, data->block.cols * count_of(known));
    uint64_t first = hash;
    if (job_agree(job))
        broadcast(job->comm, 0, &first, 1, sizeof first);
    if (hash != first)
        record_failure(&job->error, PARNMF_BAD_ARGUMENT,
                       "every rank must give all of the known components, and the same ones");
    json_object_set_new(identity, "known_fingerprint", json_fingerprint(hash));
    return job_agree(job);
}

bool known_begin_sweep(parnmf_job *job, known_components *known, sweep_contents *sweep) {
    int64_t count = count_of(known), size = sweep->columns.count * count;
    if (count == 0)
        return true;
    sweep->known = known->placed;
    double *own = allocate(size, sizeof *own, &job->error);
    if ((sweep->known.h = own))
        memcpy(own, known->values + sweep->columns.first * count, (size_t)size * sizeof *own);
    for (int64_t j = 0; j < sweep->cols; j++)
        for (int c = 0; c < known->placed.fixed; c++)
            known->values[j * count + c] /= known->sums[c];
    return job_agree(job);
}

void known_free(known_components *known) {
    component_table_free(&known->fixed);
    component_table_free(&known->seeded);
    release(&known->values);
    release(&known->sums);
}
