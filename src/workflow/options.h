/* The one table of options. It is behind the program's flags, parnmf_set, and what files record. */
#pragma once

#include "io/input.h"
#include "sparse/planted.h"

typedef enum { BY_WEIGHT, BY_SPECIFICITY } term_order;

typedef struct {
    bool has[PARNMF_MAX_K + 1];
} k_set;

/* How much a sweep is asked for. It may grow from run to run. */
typedef struct {
    k_set ks;
    int restarts, trials;
} sweep_extent;

typedef enum { LACKING_AUTO, LACKING_ZERO, LACKING_UNKNOWN } lacking_meaning;

/* Components from a file, or else from parnmf_set_table. {0} is none. */
typedef struct {
    const char *path;
    const parnmf_input *memory;
} table_source;

/* The value of every option. Its texts point into `given`. */
typedef struct {
    json_t *given; /* for each option that was set by name, the list of the texts that it got */
    parnmf_options fit; /* its k is SEVERAL_KS if the option was a list */
    input_options input;
    bool no_tfidf, keep_numbers, no_defaults; /* against the defaults for raw text */
    table_source init_from, fix, seed_words;
    lacking_meaning lacking_columns;
    bool h_only, force;
    double checkpoint_every, time_limit; /* in seconds; a limit of 0 is none */
    double buffer;                       /* in MB */
    sweep_extent sweep;
    int groups;
    int top; /* 0: the task's default */
    int documents, document_topics;
    term_order by;
    detail_options details; /* the fields to group by */
    bool factors;
    int ranks, cpus_per_task; /* of a planned job */
    corpus_shape shape;
    const char *planted;
} settings;

enum { SEVERAL_KS = -1 };

settings settings_create(void);
void settings_free(settings *s);

bool settings_set(settings *s, const char *name, const char *text, parnmf_error *error);

static inline bool was_given(const settings *s, const char *name) {
    return json_object_get(s->given, name) != NULL;
}

/* Collective. Refuses options that differ between the ranks. */
bool settings_agree(MPI_Comm comm, const settings *s, parnmf_error *error);

/* Refuses a list where the task needs one k. */
bool check_single_k(const settings *s, parnmf_error *error);

/* Whether this value of an option is the path of a file. */
bool names_a_file(const char *name, const char *text);

/* A new object: the part of `given` that says how the input is read and prepared. */
json_t *given_reading_options(const settings *s);

/* A new object of the options that decide a fit's result, under the keys that files use. */
json_t *fit_options_to_json(const parnmf_options *options);

/* Whether files lack this option when it has its default. */
bool is_stored_if_set(const char *name);

/* Sets those of them that the object has. */
void fit_options_from_json(const json_t *object, parnmf_options *options);

/* The memory for a stream's entries. */
int64_t buffer_bytes(const settings *s);
