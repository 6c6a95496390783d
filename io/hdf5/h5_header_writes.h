/* Parallel HDF5 hangs when a write of its headers fails, since only the rank that wrote learns of
 * it. Between these two calls such a failure is kept from HDF5, and handed to the caller instead.
 * It is done through MPI's profiling interface, and so is the state of the whole process. */
#pragma once

void hold_write_failures(void);

/* The MPI error code of the first failure since then, or MPI_SUCCESS. */
int release_write_failures(void);
