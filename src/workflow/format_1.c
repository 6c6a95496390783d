#include "workflow/format_1.h"

#include "base/random.h"
#include "comm/collective.h"
#include "workflow/identity.h"

#include <string.h>

/* A checkpoint of version 1 has all its small values in one array, /state/scalars. It begins with
 * the convergence state. Then come, for W and again for H: one number, five sums for each
 * component, and under the Frobenius loss the Gram matrix. */
enum { CONVERGENCE_SCALARS = 11, SUMS_PER_COMPONENT = 5 };

typedef struct {
    const char *name;
    int place;
} named_place;

static const named_place convergence_places[] = {
    {"iterations", 0}, {"momentum", 1}, {"momentum_ceiling", 2}, {"overshot", 3},
    {"window", 4},     {"revivals", 9}, {"converged", 10}};

/* After "W" or "H", in runs of k. */
static const named_place sum_places[] = {{"_extrapolated_sums", 0},
                                         {"_extrapolated_squares", 1},
                                         {"_sums", 2},
                                         {"_squares", 3},
                                         {"_gram", SUMS_PER_COMPONENT}};

typedef struct {
    state_archive archive;
    int64_t k, side_size;
    const double *scalars;
    dist_factor *factors[4]; /* W and H, then the extrapolated ones if there are any */
    int factor_count;
} old_state;

static const double *find_scalars(const old_state *state, const char *name) {
    for (int i = 0; i < LENGTH_OF(convergence_places); i++)
        if (strcmp(name, convergence_places[i].name) == 0)
            return state->scalars + convergence_places[i].place;
    const double *sums =
        state->scalars + CONVERGENCE_SCALARS + (name[0] == 'H' ? state->side_size : 0) + 1;
    for (int i = 0; i < LENGTH_OF(sum_places); i++)
        if (strcmp(name + 1, sum_places[i].name) == 0)
            return sums + sum_places[i].place * state->k;
    return NULL;
}

/* What version 1 did not have is zero. So "refine" is, and the fit goes on without a search. */
static void load_numbers(state_archive *archive, const char *name, double *numbers, int64_t count) {
    const double *stored = find_scalars((old_state *)archive, name);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = stored ? stored[i] : 0;
}

static void list_factor(state_archive *archive, const char *name, dist_factor *factor, int k) {
    old_state *state = (old_state *)archive;
    (void)name, (void)k;
    state->factors[state->factor_count++] = factor;
}

uint64_t format_1_read_state(const model_file *model, nmf_solver *solver, parnmf_error *error) {
    static const stored_factor forms[] = {{.name = "W"},
                                          {.name = "H", .transposed = true},
                                          {.name = "state/W_ahead"},
                                          {.name = "state/H_ahead"}};
    int64_t k = model->k;
    int64_t side_size = 1 + k * (SUMS_PER_COMPONENT + (model->loss == PARNMF_FROBENIUS ? k : 0));
    int64_t count = CONVERGENCE_SCALARS + 2 * side_size;
    SCOPED double *scalars =
        h5_read_whole(&model->file, "state/scalars", H5T_NATIVE_DOUBLE, count, error);
    old_state state = {
        .archive = {true, load_numbers, list_factor, error},
        .k = k,
        .side_size = side_size,
        .scalars = scalars,
        .factors = {solver_factor(solver, PARNMF_W), solver_factor(solver, PARNMF_H)},
        .factor_count = 2};
    if (!agree(model->file.comm, error) || !solver_archive(solver, &state.archive))
        return 0;
    uint64_t checksum = 0;
    for (int i = 0; i < state.factor_count; i++)
        factor_read(&model->file, forms[i], sink_in_factor(model->k, state.factors[i]), &checksum,
                    error);
    return mix_bits(checksum) + checksum_of(scalars, 0, count);
}

/* Version 1 knew no gene IDs, and named the cells of several samples otherwise. So where there are
 * IDs, the entries alone show that the input is the same. */
static void restate_as_version_1(json_t *identity, const char *earlier_names) {
    json_object_del(identity, "refine");
    if (json_object_del(identity, "ids_fingerprint") == 0)
        json_object_set_new(identity, "names_fingerprint", json_string(earlier_names));
}

void format_1_continue(MPI_Comm comm, const json_t *earlier, json_t *identity,
                       parnmf_options *options) {
    struct {
        bool continues;
        char names[17];
    } verdict = {0};
    const char *names = json_string_value(json_object_get(earlier, "names_fingerprint"));
    snprintf(verdict.names, sizeof verdict.names, "%s", names ? names : "");
    json_auto_t *restated = json_copy(identity);
    restate_as_version_1(restated, verdict.names);
    verdict.continues = earlier && options->refine <= 0 && format_1_is_continued(earlier) &&
                        !*compare_identities(earlier, restated).text;
    broadcast(comm, 0, &verdict, 1, sizeof verdict);
    if (verdict.continues) {
        options->refine = 0;
        restate_as_version_1(identity, verdict.names);
    }
}

/* A sweep of version 1 has /command: its folder, "sweep", and then words that getopt_long accepted.
 * So each long option may be cut short, to a prefix of no other. */

static const char *const switches[] = {"transpose", "no-transpose", "tfidf", "drop-numbers",
                                       "json",      "quiet",        "force", NULL};
static const char *const reading_options[] = {
    "from",        "transpose",  "no-transpose", "layer",      "vocab",
    "row-names",   "text-field", "id-field",     "index-base", "header",
    "name-column", "triplet",    "delimiter",    "decimal",    "tfidf",
    "min-df",      "max-df",     "max-terms",    "stop-words", "drop-numbers",
    NULL};

static const char *completion(const char *word, const char *const *names) {
    while (*names && strncmp(*names, word, strcspn(word, "=")) != 0)
        names++;
    return *names;
}

static void add_text(json_t *origin, const char *flag, const char *text) {
    char key[16];
    snprintf(key, sizeof key, "%s", flag);
    if (strchr(key, '-'))
        *strchr(key, '-') = '_';
    if (!json_object_get(origin, key))
        json_object_set_new(origin, key, json_array());
    json_array_append_new(json_object_get(origin, key), json_string_nocheck(text));
}

/* Returns whether the option took the next word as its value. */
static bool read_option(const char *word, const char *next, json_t *origin) {
    if (word[1] != '-')
        return strlen(word + 1 + strspn(word + 1, "q")) == 1; /* -k or -o, with no value joined */
    const char *name = completion(word + 2, reading_options), *joined = strchr(word, '=');
    bool is_switch = completion(word + 2, switches) != NULL;
    if (name)
        add_text(origin, name, is_switch ? "yes" : joined ? joined + 1 : next);
    return !is_switch && !joined;
}

bool format_1_read_origin(const char *path, sweep_contents *sweep, parnmf_error *error) {
    SCOPED_BY(h5_close) h5_file file = {0};
    json_auto_t *words =
        h5_open(MPI_COMM_SELF, path, &file, error) ? read_text_list(&file, "command", error) : NULL;
    bool options_ended = false;
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        if (i == 0)
            add_text(sweep->origin, "folder", word);
        else if (i > 1 && (options_ended || word[0] != '-' || !word[1]))
            add_text(sweep->origin, "paths", word);
        else if (i > 1 && !(options_ended = strcmp(word, "--") == 0))
            i += read_option(word, json_string_value(json_array_get(words, i + 1)), sweep->origin);
    }
    add_text(sweep->origin, "feature_type", "all"); /* as those releases read them */
    /* Release 0.1.0 used only the last list of stop words, as such a sweep's identity shows. */
    const char *steps = json_string_value(json_object_get(sweep->identity, "preparation"));
    json_t *lists = json_object_get(sweep->origin, "stop_words");
    while (json_array_size(lists) > 1 && steps && !strstr(steps, " --stop-words "))
        json_array_remove(lists, 0);
    return !failed(error);
}
