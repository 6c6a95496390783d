/* Everything that the program does, for any front end. Include <parnmf/parnmf.h>.
 *
 * A job holds a communicator, options and callbacks. Tasks run on it one after another, and each
 * leaves a result in JSON. A task is collective, and every rank gets the same status. One thread at
 * a time may use a job and the handles that it made. Destroy all of them before MPI_Finalize. */
#ifndef PARNMF_JOB_H
#define PARNMF_JOB_H

#include "parnmf.h"

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct parnmf_job parnmf_job;
typedef struct parnmf_matrix parnmf_matrix; /* an input, read and prepared */
typedef struct parnmf_sweep parnmf_sweep;   /* many fits at several k, summarized */

/* Collective. The destroying calls accept NULL, and may come in any order. */
PARNMF_API parnmf_status parnmf_job_create(MPI_Comm comm, parnmf_job **job, parnmf_error *error);
PARNMF_API void parnmf_job_destroy(parnmf_job *job);
PARNMF_API void parnmf_matrix_destroy(parnmf_matrix *matrix);
PARNMF_API void parnmf_sweep_destroy(parnmf_sweep *sweep);

/* For a caller that cannot hold an MPI_Comm: `comm` is its Fortran handle, from MPI_Comm_c2f. */
PARNMF_API parnmf_status parnmf_job_create_f(int comm, parnmf_job **job, parnmf_error *error);

/* Starts MPI for this process alone, unless it has been started, and returns the Fortran handle of
 * MPI_COMM_SELF. It ignores any launcher, uses no network, and leaves the environment as it was. No
 * other thread may use the environment meanwhile. MPI_Finalize is then optional. */
PARNMF_API int parnmf_start_alone(void);

/* ---- Options ---- */

typedef struct {
    const char *name;       /* the keyword, as "min_df"; the program's flag is --min-df */
    const char *value_name; /* what it takes, as "N"; NULL for a switch or a choice */
    const char *help;
    const char *group;          /* its heading in help */
    const char *const *choices; /* the words that it takes, ended by NULL; or NULL */
    bool required;
} parnmf_option;

/* The options that a task reads, from index 0 until it returns NULL. A task is named as its command
 * is, such as "fit"; NULL stands for all of them. */
PARNMF_API const parnmf_option *parnmf_option_at(const char *task, int index);

/* Local. Sets an option for the tasks that follow, from text as the program takes it. A switch
 * takes "yes" or "no". All ranks must set the same. */
PARNMF_API parnmf_status parnmf_set(parnmf_job *job, const char *name, const char *value,
                                    parnmf_error *error);

/* Local. Gives `fix`, `init_from` or `seed_words` a table in place of a file: a matrix in memory
 * with a row for each term and a column for each component, and their names. Every rank gives all
 * of it. It is borrowed for the tasks that follow, and NULL unsets the option. */
PARNMF_API parnmf_status parnmf_set_table(parnmf_job *job, const char *name,
                                          const parnmf_input *table, parnmf_error *error);

/* The options of a fit inside the job, to read or to set directly. */
PARNMF_API parnmf_options *parnmf_job_options(parnmf_job *job);

/* Sets their start_w and start_h, for a caller that does not know the struct's layout. */
PARNMF_API void parnmf_set_start(parnmf_job *job, const parnmf_slab *w, const parnmf_slab *h);

/* ---- Messages and cancelling ---- */

typedef enum {
    PARNMF_PROGRESS, /* comes often, and each replaces the last */
    PARNMF_NOTE,
    PARNMF_WARNING
} parnmf_message_kind;

/* Like an error's, its text names an option as `min_df` or `header=no`, to be respelled. */
typedef struct {
    parnmf_message_kind kind;
    const char *text;
    int64_t done, total; /* of progress; the total is 0 where it is not known */
} parnmf_message;

/* In rising order of urgency. The most urgent answer of any rank counts. */
typedef enum {
    PARNMF_GO_ON,
    PARNMF_STOP_FOR_TIME, /* the next step would end too late */
    PARNMF_STOP_SOON,     /* on request; a sweep whose fits are done still writes its result */
    PARNMF_STOP_NOW
} parnmf_stop;

/* Either may be NULL. They are called on the thread that runs the task. */
typedef struct {
    void (*message)(const parnmf_message *message, void *context); /* on the first rank */
    /* On every rank, between steps. Going on to the next chance to stop takes about `seconds`,
     * with a margin. Only PARNMF_STOP_NOW ends the reading of an input. */
    parnmf_stop (*should_stop)(double seconds, void *context);
    void *context;
} parnmf_callbacks;

PARNMF_API void parnmf_set_callbacks(parnmf_job *job, parnmf_callbacks callbacks);

/* For a signal handler that is about to end the process: removes the job's temporary files. It
 * does nothing and returns false while stopping through should_stop would save work, unless
 * `at_any_cost`. */
PARNMF_API bool parnmf_abandon(parnmf_job *job, bool at_any_cost);

/* ---- Tasks ----
 *
 * A `path` is a file to write, which replaces an existing one only under the option `force`. The
 * address for a new handle may be NULL, and gets NULL on failure. */

/* The last task's result, as its command prints it under --json. It lasts until the next task. */
PARNMF_API const char *parnmf_result(const parnmf_job *job);

/* Reads an input once for many tasks, which take it as input.matrix. Their fits share a layout.
 * The tasks convert, info and plan stream their input, and so take no matrix. */
PARNMF_API parnmf_status parnmf_run_read(parnmf_job *job, const parnmf_input *input,
                                         parnmf_matrix **matrix, parnmf_error *error);

/* With a path, it keeps checkpoints beside it, resumes from them, and saves the model there; if it
 * is stopped, the status is PARNMF_STOPPED. With none, a stop gives the model so far. */
PARNMF_API parnmf_status parnmf_run_fit(parnmf_job *job, const parnmf_input *input,
                                        const char *path, parnmf_model **model,
                                        parnmf_error *error);

/* Solves W for new rows, which are prepared as the model's were. `weights` is a model with no H. */
PARNMF_API parnmf_status parnmf_run_transform(parnmf_job *job, parnmf_model *model,
                                              const parnmf_input *input, const char *path,
                                              parnmf_model **weights, parnmf_error *error);

/* Learns from new rows, without the model's own. `next` has the same components in the same order,
 * any new terms after the others, and the W of the new rows alone. The path may be NULL. */
PARNMF_API parnmf_status parnmf_run_update(parnmf_job *job, parnmf_model *model,
                                           const parnmf_input *input, const char *path,
                                           parnmf_model **next, parnmf_error *error);

/* With a path, finished fits are kept in the folder PATH.fits, so that a sweep can be resumed and
 * extended. With none, nothing touches the disk. If it is stopped, the status is PARNMF_STOPPED. */
PARNMF_API parnmf_status parnmf_run_sweep(parnmf_job *job, const parnmf_input *input,
                                          const char *path, parnmf_sweep **sweep,
                                          parnmf_error *error);

/* A model at the sweep's suggested k, or at the option `k` if that is a single number. `input` is
 * the sweep's own; NULL reads its files again. The path may be NULL. */
PARNMF_API parnmf_status parnmf_run_consensus(parnmf_job *job, const parnmf_sweep *sweep,
                                              const parnmf_input *input, const char *path,
                                              parnmf_model **model, parnmf_error *error);

/* Opens a stored file as whichever of the two it is; one that has no address given is refused. A
 * checkpoint and the weights from a transform count as models. */
PARNMF_API parnmf_status parnmf_run_load(parnmf_job *job, const char *file, parnmf_model **model,
                                         parnmf_sweep **sweep, parnmf_error *error);

/* A model of a copy of the given components, for parnmf_run_transform. Its W has no rows. */
PARNMF_API parnmf_status parnmf_run_from_parts(parnmf_job *job, const parnmf_parts *parts,
                                               parnmf_model **model, parnmf_error *error);

/* The same of a table of components, under the option `loss`. It is one CSV or TSV file, or a table
 * as parnmf_set_table takes. A model's file is simply opened. */
PARNMF_API parnmf_status parnmf_run_from_table(parnmf_job *job, const parnmf_input *table,
                                               parnmf_model **model, parnmf_error *error);

/* What a model holds besides its factors, names and attributes: its "history", the "precision" of
 * its factors, the "recipe" by which its input was read, and the "linear" and "quadratic"
 * coefficients of parnmf_parts. */
PARNMF_API parnmf_status parnmf_run_details(parnmf_job *job, parnmf_model *model,
                                            parnmf_error *error);

/* All that an update needs of the rows that a model has learnt from, in 1 + k + k * k numbers:
 * their count, the sums of their W and its Gram matrix, for components that each sum to 1. Only a
 * model from parts or a table can be given them; until then it has learnt from no rows. */
PARNMF_API parnmf_status parnmf_model_get_sums(const parnmf_model *model, double *sums,
                                               parnmf_error *error);
PARNMF_API parnmf_status parnmf_model_set_sums(parnmf_model *model, const double *sums,
                                               parnmf_error *error);

/* As parnmf_model_get, in single precision. */
PARNMF_API parnmf_status parnmf_model_get_single(const parnmf_model *model, parnmf_factor factor,
                                                 int64_t first, int64_t count, float *values,
                                                 parnmf_error *error);

/* Rows of W as each topic's share of the row, by which the main topic and prevalence go. Each call
 * reads all of H. */
PARNMF_API parnmf_status parnmf_model_get_shares(parnmf_model *model, int64_t first, int64_t count,
                                                 double *shares, parnmf_error *error);

/* These two take a model or a sweep, and NULL for the other. A corpus may be NULL. It adds
 * coherence to a model's topics and, if it is the model's own, the start of the top documents and
 * the prevalence by each field of the option `group_by`. */
PARNMF_API parnmf_status parnmf_run_save(parnmf_job *job, parnmf_model *model,
                                         const parnmf_sweep *sweep, const char *path,
                                         parnmf_error *error);
PARNMF_API parnmf_status parnmf_run_report(parnmf_job *job, parnmf_model *model,
                                           const parnmf_sweep *sweep, const parnmf_input *corpus,
                                           const char *path, parnmf_error *error);

PARNMF_API parnmf_status parnmf_run_topics(parnmf_job *job, parnmf_model *model,
                                           const parnmf_input *corpus, parnmf_error *error);

/* Only the "prevalence" of that result. It also takes the weights from a transform. */
PARNMF_API parnmf_status parnmf_run_prevalence(parnmf_job *job, parnmf_model *model,
                                               const parnmf_input *corpus, parnmf_error *error);

/* For each of the first topics, its heaviest terms as `topics` lists them. It reads no W. */
PARNMF_API parnmf_status parnmf_run_top_terms(parnmf_job *job, parnmf_model *model, int topics,
                                              int terms, parnmf_error *error);

/* A list of the names of a range of W's rows or H's columns; empty if the model has none. Each rank
 * gets the range that it names. */
PARNMF_API parnmf_status parnmf_run_names(parnmf_job *job, parnmf_model *model,
                                          parnmf_factor factor, int64_t first, int64_t count,
                                          parnmf_error *error);

/* The path is an .h5ad file, or a folder for tables. */
PARNMF_API parnmf_status parnmf_run_export(parnmf_job *job, parnmf_model *model, const char *path,
                                           parnmf_error *error);

/* The same, with the corpus that has the fields of the option `group_by`. */
PARNMF_API parnmf_status parnmf_run_export_with(parnmf_job *job, parnmf_model *model,
                                                const parnmf_input *corpus, const char *path,
                                                parnmf_error *error);

PARNMF_API parnmf_status parnmf_run_convert(parnmf_job *job, const parnmf_input *input,
                                            const char *path, parnmf_error *error);
PARNMF_API parnmf_status parnmf_run_info(parnmf_job *job, const parnmf_input *input,
                                         parnmf_error *error);
PARNMF_API parnmf_status parnmf_run_plan(parnmf_job *job, const parnmf_input *input,
                                         parnmf_error *error);
PARNMF_API parnmf_status parnmf_run_generate(parnmf_job *job, const char *path,
                                             parnmf_error *error);

/* ---- For a program ---- */

/* Tunes the libraries below parnmf for a process that does nothing else. Call it before MPI_Init,
 * and never from a library or an interpreter. */
PARNMF_API void parnmf_own_process(void);

/* Writes a name from a user's file so that it cannot steer a terminal: a control character, or a
 * byte that is not UTF-8, appears as \x1b or \u202e. Returns its width; `out` may be NULL. */
PARNMF_API int parnmf_write_visible(FILE *out, const char *text);

#ifdef __cplusplus
}
#endif

#endif
