/* What concerns the whole process, and so is done only when the caller asks. */
#include "dist/blas_threads.h"
#include "io/hdf5/h5.h"
#include "workflow/job.h"

#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void parnmf_own_process(void) {
    blas_end_threads();
    /* A small fit reuses the reader's pages, since fresh ones would take a third of its time. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    h5_start();
    /* From version 8, GraphBLAS would unpack source files under the home folder as it starts. */
    setenv("GRAPHBLAS_CACHE_PATH", "/dev/null", 0);
}

/* By these, a launcher gives a process its place in a job. Children inherit them, but only one
 * process may ever claim the place. */
static bool is_from_launcher(const char *entry) {
    static const char *const prefixes[] = {
        "OMPI_COMM_WORLD_", "OMPI_MCA_ess", "OMPI_MCA_orte", "OMPI_MCA_pmix", "PMIX_RANK",
        "PMIX_NAMESPACE",   "PMIX_ID",      "PMIX_SERVER_",  "PMI_",          "SLURM_"};
    for (int i = 0; i < LENGTH_OF(prefixes); i++)
        if (strncmp(entry, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* A lone process needs no network, no helper daemon and no map of the machine, and probing for them
 * takes 0.3 s. Nor does it need a session folder, which lone processes would remove from under each
 * other. Signals stay the host's. */
static void set_variables_for_one(void) {
    setenv("HWLOC_COMPONENTS", "-pci,-linuxio,-x86", 0);
    setenv("HWLOC_PLUGINS_PATH", "", 0);
    setenv("OMPI_MCA_orte_create_session_dirs", "0", 1);
    setenv("OMPI_MCA_pml", "ob1", 1);
    setenv("OMPI_MCA_btl", "self", 1);
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 1);
    setenv("OMPI_MCA_opal_signal", "", 0);
    setenv("UCX_TLS", "self", 1);
}

/* MPI sets variables too, which would mislead the process's children. So it starts in a copy of the
 * environment. The original is restored from a second copy, since setenv may free its array. */
static void start_in_own_environment(void) {
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **original = calloc(2 * (count + 1), sizeof *original);
    if (!original)
        return;
    char **own = original + count + 1;
    for (size_t i = 0; i < count; i++) {
        original[i] = environ[i];
        if (!is_from_launcher(environ[i]))
            own[kept++] = environ[i];
    }
    environ = own;
    set_variables_for_one();
    int provided = 0;
    struct sigaction hosts;
    sigaction(SIGUSR1, NULL, &hosts); /* which MPICH takes, to hear from its launcher */
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    sigaction(SIGUSR1, &hosts, NULL);
    environ = original;
}

int parnmf_start_alone(void) {
    int begun = 0;
    MPI_Initialized(&begun);
    if (!begun)
        start_in_own_environment();
    return mpi_is_running() ? MPI_Comm_c2f(MPI_COMM_SELF) : 0;
}
