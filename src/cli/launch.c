#include "cli/launch.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "dist/blas_threads.h"
#include "io/hdf5/h5.h"

#include <signal.h>

/* Where launchers say how many copies they started, and which one this is. */
static const struct {
    const char *size, *rank;
} launchers[] = {{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                 {"PMI_SIZE", "PMI_RANK"},
                 {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}};

static bool under_launcher(void) {
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

/* A lone process needs no network, no helper daemon and no map of the machine, and probing for them
 * takes 0.3 s. Nor does it need a session folder, which lone processes would remove from under each
 * other. Under a launcher these settings would turn off a cluster's fast network. */
static void prepare_to_run_alone(void) {
    setenv("HWLOC_COMPONENTS", "-pci,-linuxio,-x86", 0);
    setenv("HWLOC_PLUGINS_PATH", "", 0);
    setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "self", 0);
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
#ifdef OPEN_MPI
    unsetenv("SLURM_STEP_ID"); /* within a bare srun it would abort, rather than run alone */
#endif
}

/* ROMIO is preferred to Open MPI's own MPI-IO, so that files go through the same code as under
 * MPICH. Open MPI's shared file pointers, which HDF5 never uses, keep files that
 * a killed job would leave behind. A file past `ulimit -f` is an error like a full disk. */
static void make_file_errors_visible(void) {
    signal(SIGXFSZ, SIG_IGN);
    setenv("OMPI_MCA_io_ompio_priority", "1", 0);
    setenv("OMPI_MCA_sharedfp", "^sm,lockedfile,individual", 0);
}

static int number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

/* A launcher that does not speak this MPI's protocol starts copies that each believe they are
 * alone, and would each do the whole job. Only the first copy says so. */
static bool check_one_job(session *s) {
    int l = 0;
    while (l < LENGTH_OF(launchers) && !getenv(launchers[l].size))
        l++;
    bool interactive = getenv("SLURM_PTY_PORT"); /* of its tasks, only the first runs anything */
    if (s->ranks > 1 || interactive || l == LENGTH_OF(launchers) ||
        number_in(launchers[l].size) <= 1)
        return true;
    s->rank = number_in(launchers[l].rank);
    return fail(&s->error, PARNMF_BAD_INPUT,
                "the launcher started %d separate one-rank jobs, not one job of %d ranks. Use "
                "'srun --mpi=pmix', or the mpirun of the MPI that parnmf was built with. If "
                "separate jobs are meant, unset %s",
                number_in(launchers[l].size), number_in(launchers[l].size), launchers[l].size);
}

bool launch(int *argc, char ***argv, session *s) {
    blas_end_threads();
    if (!under_launcher())
        prepare_to_run_alone();
    make_file_errors_visible();
    h5_start();
    int provided = 0;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    s->comm = MPI_COMM_WORLD;
    s->rank = comm_rank(s->comm);
    s->ranks = comm_size(s->comm);
    return check_one_job(s);
}
