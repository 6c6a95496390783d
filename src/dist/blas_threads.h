/* The dense algebra here is small, or is shared out by OpenMP. OpenBLAS's own threads would only
 * spin on the cores that OpenMP's need. Under another BLAS these do nothing. */
#pragma once

/* Keeps each BLAS call on its caller's thread, and returns the setting to restore. */
int blas_hold_threads(void);
void blas_restore_threads(const int *held);

/* Also ends the threads that OpenBLAS started as it loaded: for a program, not a library. */
void blas_end_threads(void);
