#include "base/memory.h"
#include "cli/commands.h"
#include "cli/launch.h"
#include "comm/collective.h"
#include "comm/cores.h"
#include "dist/blas_threads.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const command *const commands[] = {&fit_command,    &transform_command, &topics_command,
                                          &sweep_command,  &consensus_command, &report_command,
                                          &export_command, &convert_command,   &info_command,
                                          &plan_command,   &generate_command};

static void print_overview(const session *s) {
    print_result(s, "Usage: parnmf COMMAND [OPTION...]\n\n"
                    "Non-negative matrix factorization of large sparse matrices, X ~ W H.\n"
                    "Each command runs alone, or on any number of ranks under mpirun or srun.\n\n"
                    "Commands:\n");
    for (int i = 0; i < LENGTH_OF(commands); i++)
        print_result(s, "  %-11s%s\n", commands[i]->name, commands[i]->summary);
    print_result(s, "\n'parnmf COMMAND --help' lists a command's options.\n");
}

static bool run_command(const command *c, int argc, char **argv, session *s) {
    SCOPED void *settings = allocate_zeroed(1, c->settings_size, &s->error);
    if (!agree(s->comm, &s->error))
        return false;
    if (c->set_defaults)
        c->set_defaults(settings);
    bool helped = false;
    parse_options(c, argc, argv, s, settings, &helped);
    if (!agree(s->comm, &s->error) || helped)
        return helped;
    if (s->threads == 0 && launch_idle_cores())
        say(s, "%s", launch_idle_cores());
    s->threads = thread_share(s->comm, s->threads);
    blas_reserve_buffers(s->threads, &s->error);
    return agree(s->comm, &s->error) && c->run(s, settings);
}

static bool dispatch(int argc, char **argv, session *s) {
    if (argc < 2)
        return fail(&s->error, PARNMF_BAD_ARGUMENT, "no command given; see 'parnmf --help'");
    const char *word = argv[1];
    for (int i = 0; i < LENGTH_OF(commands); i++)
        if (strcmp(word, commands[i]->name) == 0)
            return run_command(commands[i], argc - 1, argv + 1, s);
    if (strcmp(word, "--version") == 0)
        print_version(s);
    else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        print_overview(s);
    else
        return fail(&s->error, PARNMF_BAD_ARGUMENT, "no command '%s'; see 'parnmf --help'", word);
    return true;
}

static int exit_status(const session *s) {
    if (failed(&s->error))
        return s->error.status == PARNMF_BAD_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
    return s->resumable ? EXIT_RESUMABLE : EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    session s = {0};
    bool speaks = false, launched = launch(&argc, &argv, &s.error, &speaks);
    s.comm = MPI_COMM_WORLD;
    s.ranks = comm_size(s.comm);
    s.rank = launched ? comm_rank(s.comm) : !speaks;
    if (launched)
        dispatch(argc, argv, &s);
    if (fflush(stdout) != 0 || ferror(stdout))
        record_failure(&s.error, PARNMF_IO_ERROR, "standard output: %s", strerror(errno));
    if (!agree(s.comm, &s.error))
        warn(&s, "%s", s.error.message);
    MPI_Finalize();
    return exit_status(&s);
}
