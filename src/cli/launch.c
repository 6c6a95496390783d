#include "cli/launch.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static int number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

static bool any_is_set(const char *const *variables) {
    while (*variables && !getenv(*variables))
        variables++;
    return *variables != NULL;
}

static bool under_mpirun(void) {
    return any_is_set(NAMES("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS"));
}

static bool under_scheduler(void) {
    return any_is_set(NAMES("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "PE_HOSTFILE"));
}

/* The CPUs that this process and its launcher may run on, before OpenMP binds any thread. */
static cpu_set_t own_cpus, launcher_cpus;

/* Whether Open MPI 4 bound this very program, and not a wrapper such as taskset, by its own
 * default: on one machine, with slots to spare, and with no word from a user or a scheduler. */
static bool is_bound_by_default(const char *program) {
    const char *started = getenv("OMPI_COMMAND");
    return getenv("OMPI_MCA_orte_bound_at_launch") && started &&
           strcmp(started, basename(program)) == 0 && number_in("OMPI_MCA_orte_num_nodes") == 1 &&
           number_in("OMPI_UNIVERSE_SIZE") > number_in("OMPI_COMM_WORLD_SIZE") &&
           !under_scheduler() &&
           !any_is_set(NAMES("OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_set",
                             "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_rmaps_base_mapping_policy",
                             "OMPI_MCA_rmaps_base_cpus_per_rank", "OMPI_MCA_orte_rankfile",
                             "OMPI_MCA_rmaps_rank_file_path"));
}

/* `mpirun -np 2` binds its ranks to the machine's first two cores, even if they are not among its
 * own, and every other such job to the same two. The ranks then share mpirun's CPUs instead. */
static void undo_default_binding(const char *program) {
    sched_getaffinity(0, sizeof own_cpus, &own_cpus);
    sched_getaffinity(getppid(), sizeof launcher_cpus, &launcher_cpus);
    cpu_set_t common;
    CPU_AND(&common, &own_cpus, &launcher_cpus);
    if (is_bound_by_default(program) &&
        CPU_COUNT(&common) * number_in("OMPI_COMM_WORLD_SIZE") < CPU_COUNT(&launcher_cpus) &&
        sched_setaffinity(0, sizeof launcher_cpus, &launcher_cpus) == 0)
        own_cpus = launcher_cpus;
}

/* As it loads, OpenBLAS starts a thread for each core, which maps 128 MB and retries for ever if
 * that fails. Only the environment that a program is started with can prevent it, so under a limit
 * the program starts again. Nor is there room for malloc to map 64 MB for each of MPI's threads. */
static void save_address_space(char **argv) {
    struct rlimit all = {RLIM_INFINITY}, data = {RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &all);
    getrlimit(RLIMIT_DATA, &data);
    if (all.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY)
        return;
    mallopt(M_ARENA_MAX, 1);
    if (number_in("OPENBLAS_NUM_THREADS") != 1 && setenv("OPENBLAS_NUM_THREADS", "1", 1) == 0)
        execv((const char *)getauxval(AT_EXECFN), argv); // NOLINT(performance-no-int-to-ptr)
}

/* OpenMP and OpenBLAS count the cores as they load, which is before main. The loader calls what is
 * in .preinit_array earlier still, when even libc has not been told the environment. */
static void before_libraries_load(int argc, char **argv, char **environment) {
    environ = environment;
    save_address_space(argv);
    undo_default_binding(argc > 0 ? argv[0] : "");
}
static void (*const preinit)(int, char **, char **)
    __attribute__((section(".preinit_array"), used)) = before_libraries_load;

/* A command typed at a shell from `srun --pty` has a terminal, and a process group of its own. */
static bool in_interactive_step(void) {
    int terminal = getenv("SLURM_PTY_PORT") ? open("/dev/tty", O_RDONLY | O_CLOEXEC) : -1;
    return terminal >= 0 && close(terminal) == 0 && getpgrp() != getsid(0);
}

/* A shell or a script that srun started passes its place in the step on to every command, but only
 * one process may ever claim that place. Where no other rank is waiting, run alone instead. */
static bool is_step_of_one(void) {
    return !under_mpirun() && (number_in("SLURM_STEP_NUM_TASKS") == 1 || in_interactive_step());
}

/* A launcher that does not speak this MPI's protocol starts copies that each believe they are
 * alone, and would each do the whole job. Only the first copy says so. */
static bool check_lone_rank(parnmf_error *error, bool *speaks) {
    static const struct {
        const char *size, *rank;
    } launchers[] = {{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                     {"PMI_SIZE", "PMI_RANK"},
                     {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"},
                     {NULL, NULL}};
    int l = 0;
    while (launchers[l].size && !getenv(launchers[l].size))
        l++;
    int copies = launchers[l].size ? number_in(launchers[l].size) : 1;
    if (copies <= 1)
        return true;
    *speaks = number_in(launchers[l].rank) == 0;
    error->status = PARNMF_BAD_INPUT;
    snprintf(error->message, sizeof error->message,
             "the launcher started %d separate one-rank jobs, not one job of %d ranks. Use "
             "'srun --mpi=pmix', or the mpirun of the MPI that parnmf was built with. If "
             "separate jobs are meant, unset %s",
             copies, copies, launchers[l].size);
    return false;
}

static int ranks_on_node;

bool launch(int *argc, char ***argv, parnmf_error *error, bool *speaks) {
    parnmf_own_process();
    signal(SIGXFSZ, SIG_IGN); /* a file past `ulimit -f` is then an error like a full disk */
    bool step_of_one = is_step_of_one();
    int provided = 0, rank = 0, ranks = 0;
    if (!step_of_one && (under_mpirun() || any_is_set(NAMES("PMIX_RANK", "PMI_RANK"))))
        MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    else
        parnmf_start_alone();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &ranks_on_node);
    MPI_Comm_free(&node);
    *speaks = rank == 0;
    return ranks > 1 || step_of_one || check_lone_rank(error, speaks);
}

/* With MPICH over UCX's TCP, a rank that finalizes while another is still in an earlier call stops
 * answering, and the other then waits for ever. The pause lets all leave the barrier first. */
void launch_end(void) {
#ifdef MPICH
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > ranks_on_node) {
        MPI_Barrier(MPI_COMM_WORLD);
        usleep(200000);
    }
#endif
    MPI_Finalize();
}

/* Half may be idle on purpose, as the second hyperthreads of the cores. */
const char *launch_idle_cores(void) {
    static char sentence[256];
    int usable = ranks_on_node * CPU_COUNT(&own_cpus);
    int given = number_in("SLURM_JOB_CPUS_PER_NODE"); /* a list, which the first node leads */
    if (under_mpirun() && !under_scheduler())
        given = CPU_COUNT(&launcher_cpus);
    if (2 * usable >= given)
        return NULL;
    char cure[64] = "mpirun --bind-to none";
    if (!under_mpirun())
        snprintf(cure, sizeof cure, "srun --cpus-per-task=%d", given / ranks_on_node);
    snprintf(
        sentence, sizeof sentence,
        "The ranks on this node are bound to %d of its %d CPUs. To use them all, run with '%s'.",
        usable, given, cure);
    return sentence;
}
