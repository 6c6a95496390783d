#include "cli/launch.h"
#include "cli/print.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_TOPICS = 5, FIRST_TERMS = 8 };

static void print_overview(void) {
    printf("Usage: parnmf COMMAND [OPTION...]\n\n"
           "Non-negative matrix factorization of large sparse matrices, X ~ W H.\n"
           "Each command runs alone, or on any number of ranks under mpirun or srun.\n\n"
           "Commands:\n");
    for (const command *c = commands; c->name; c++)
        printf("  %-11s%s\n", c->name, c->summary);
    printf("\n'parnmf COMMAND --help' lists a command's options.\n");
}

static json_t *last_result(const program *p) {
    return p->speaks ? json_loads(parnmf_result(p->job), 0, NULL) : NULL;
}

static void explain_stop(program *p) {
    const char *cause = stop_cause_text(p), *advice = "run the same command again to go on";
    json_auto_t *result = last_result(p);
    if (has(result, "fits"))
        warn(p, "stopped %s with %.0f of %.0f fits done; %s", cause,
             number(result, "fits_run") + number(result, "fits_reused"), number(result, "fits"),
             advice);
    else
        warn(p, "stopped %s after iteration %.0f; %s", cause, number(result, "iterations"), advice);
}

static void print_in_words(program *p, const command *c) {
    json_auto_t *result = last_result(p);
    if (result && c->print)
        c->print(p, result);
    if (!p->made ||
        parnmf_run_top_terms(p->job, p->made, FIRST_TOPICS, FIRST_TERMS, &p->error) != PARNMF_OK)
        return;
    json_auto_t *topics = last_result(p);
    if (topics)
        print_first_topics(topics, (int)number(result, "k"));
}

static void run_command(program *p, const command *c, int argc, char **argv) {
    if (parnmf_job_create(MPI_COMM_WORLD, &p->job, &p->error) != PARNMF_OK)
        return;
    bool parsed = parse_flags(p, c, argc, argv);
    if (!agree_on_failure(p) || !parsed)
        return;
    if (parnmf_job_options(p->job)->threads == 0 && launch_idle_cores())
        show_message(&(parnmf_message){PARNMF_NOTE, launch_idle_cores()}, p);
    parnmf_set_callbacks(p->job, (parnmf_callbacks){show_message, should_stop, p});
    watch_signals(p, c->resumable);
    c->run(p);
    clear_progress(p);
    if (p->error.status == PARNMF_STOPPED)
        explain_stop(p);
    if (p->json && p->speaks && (p->error.status == PARNMF_OK || p->error.status == PARNMF_STOPPED))
        puts(parnmf_result(p->job));
    if (!p->json && p->error.status == PARNMF_OK)
        print_in_words(p, c);
}

static void dispatch(program *p, int argc, char **argv) {
    const char *word = argc > 1 ? argv[1] : "";
    const command *c = commands;
    while (c->name && strcmp(word, c->name) != 0)
        c++;
    if (c->name)
        run_command(p, c, argc - 1, argv + 1);
    else if (argc < 2)
        refuse(p, PARNMF_BAD_ARGUMENT, "no command given; see 'parnmf --help'");
    else if (strcmp(word, "--version") == 0)
        print_version(p);
    else if (strcmp(word, "--help") != 0 && strcmp(word, "-h") != 0 && strcmp(word, "help") != 0)
        refuse(p, PARNMF_BAD_ARGUMENT, "no command '%s'; see 'parnmf --help'", word);
    else if (p->speaks)
        print_overview();
}

int main(int argc, char **argv) {
    program p = {0};
    if (launch(&argc, &argv, &p.error, &p.speaks))
        dispatch(&p, argc, argv);
    bool stopped = p.error.status == PARNMF_STOPPED;
    if (stopped)
        p.error.status = PARNMF_OK;
    if (fflush(stdout) != 0 || ferror(stdout))
        refuse(&p, PARNMF_IO_ERROR, "standard output: %s", strerror(errno));
    if (!agree_on_failure(&p))
        warn(&p, "%s", p.error.message);
    forget_job();
    parnmf_model_destroy(p.made);
    parnmf_model_destroy(p.model);
    parnmf_sweep_destroy(p.sweep);
    parnmf_job_destroy(p.job);
    launch_end();
    if (p.error.status != PARNMF_OK)
        return p.error.status == PARNMF_BAD_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
    return stopped ? EXIT_RESUMABLE : EXIT_SUCCESS;
}
