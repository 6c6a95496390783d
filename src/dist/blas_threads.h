/* The threads and the memory of whichever BLAS is linked. The dense algebra here is small, or is
 * shared out by OpenMP, so a BLAS's own threads would only compete with OpenMP's for the cores. */
#pragma once

#include "base/error.h"

/* Keeps this thread's BLAS calls on this thread, and returns the setting to restore. Only MKL has
 * such a setting. The others have one for the whole process, which a library must leave alone. */
int blas_hold_threads(void);
void blas_restore_threads(const int *held);

/* For a program, not a library: MKL, BLIS and OpenBLAS get no threads of their own, and those that
 * OpenBLAS started as it loaded are ended. */
void blas_end_threads(void);

/* Local. Call before so many threads use BLAS: OpenBLAS maps a buffer for each, and retries for
 * ever if that fails. Where memory can be refused, this has it map them now, or fails instead. */
bool blas_reserve_buffers(int threads, parnmf_error *error);
