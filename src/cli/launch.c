#include "cli/launch.h"

#include "comm/collective.h"
#include "io/h5.h"

#include <stdlib.h>

static bool under_launcher(void) {
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

/* A lone process needs no network and no helper daemon, and probing for them takes 0.3 s. Under a
 * launcher these settings would turn off a cluster's fast network. */
static void skip_network_probes(void) {
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "self", 0);
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
}

bool launch(int *argc, char ***argv, session *s) {
    if (!under_launcher())
        skip_network_probes();
    h5_start();
    int provided = 0;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    s->comm = MPI_COMM_WORLD;
    s->rank = comm_rank(s->comm);
    s->ranks = comm_size(s->comm);
    return true;
}
