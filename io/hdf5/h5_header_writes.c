#include "io/hdf5/h5_header_writes.h"

#include <mpi.h>
#include <stdbool.h>

static bool holding;
static int first_failure;

void hold_write_failures(void) {
    holding = true;
    first_failure = MPI_SUCCESS;
}

int release_write_failures(void) {
    holding = false;
    return first_failure;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): MPIs name them differently
__attribute__((visibility("default"))) int MPI_File_write_at(MPI_File file, MPI_Offset offset,
                                                             const void *buffer, int count,
                                                             MPI_Datatype type,
                                                             MPI_Status *status) {
    int code = PMPI_File_write_at(file, offset, buffer, count, type, status);
    if (!holding || status == MPI_STATUS_IGNORE)
        return code;
    int written = 0;
    if (code == MPI_SUCCESS &&
        (MPI_Get_count(status, type, &written) != MPI_SUCCESS || written != count))
        code = MPI_ERR_IO;
    if (code != MPI_SUCCESS && first_failure == MPI_SUCCESS)
        first_failure = code;
    return code == MPI_SUCCESS ? code : MPI_Status_set_elements(status, type, count);
}
