/* The program: flags in, a task of the library, and its result out. It sees only the public API.
 * Results go to standard output and messages to standard error, from the first rank alone. */
#pragma once

#include <parnmf/parnmf.h>

#include <jansson.h>

#define LENGTH_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(place) __attribute__((format(printf, place, (place) + 1)))

enum { EXIT_USAGE = 2, EXIT_RESUMABLE = 75 };

typedef struct {
    parnmf_job *job;
    parnmf_error error; /* main prints it; PARNMF_BAD_ARGUMENT is wrong usage */
    bool speaks;        /* this rank prints for all */
    bool json, quiet;
    const char *output;
    parnmf_input operands;

    parnmf_model *model; /* the first operand is this, or a sweep */
    parnmf_sweep *sweep;
    parnmf_model *made; /* by the command, which then shows its first topics */

    struct {
        bool has_begun, live, line_open;
        double begun, next_due;
    } progress;
    struct {
        double begun, end; /* by MPI_Wtime; the end is infinite if there is none */
        bool must_ask, is_ending;
    } slurm;
} program;

/* commands.c */

typedef struct {
    const char *name;
    const char *usage; /* what follows the name */
    const char *summary;
    void (*run)(program *p);                               /* collective */
    void (*print)(const program *p, const json_t *result); /* in words; may be NULL */
    int min_operands;                                      /* 0: it takes none */
    struct {
        const char *name, *help;
    } output;       /* of -o, which is then required */
    bool resumable; /* signals stop it at a checkpoint */
} command;

extern const command commands[]; /* ended by one with no name */

/* flags.c */

/* Sets the job's options from the words after the command's name. False on failure, and also with
 * none if they ask for the help or the version, which it prints. */
bool parse_flags(program *p, const command *c, int argc, char **argv);
void print_version(const program *p);

/* messages.c */

/* Records a failure unless there is one. Returns false. */
bool refuse(program *p, parnmf_status status, const char *format, ...) PRINTF_LIKE(3);

/* Collective. Gives every rank the first failure. True if there is none. */
bool agree_on_failure(program *p);

/* Writes the library's text with `min_df` as --min-df and `header=no` as --header no. */
void write_with_flags(FILE *out, const char *text);

/* The library's callback. The context is the program. */
void show_message(const parnmf_message *message, void *context);
void warn(program *p, const char *format, ...) PRINTF_LIKE(2);

/* Erases the live line of progress. Call it before any other output. */
void clear_progress(program *p);

/* stopping.c */

/* From here on, a signal removes the job's temporary files before it ends the process.
 * For a resumable command, it waits for a checkpoint if there is work to save. */
void watch_signals(program *p, bool resumable);
void forget_job(void);

/* Collective. Tells every rank the Slurm job's end, which otherwise only the first one watches. */
void share_slurm_end(program *p);

/* The library's callback: a signal has come, or the Slurm job is about to end. */
parnmf_stop should_stop(double seconds, void *context);

/* Collective. Completes "stopped ...", as in "on SIGTERM". */
const char *stop_cause_text(const program *p);
