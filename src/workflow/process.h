#pragma once

#include <parnmf/parnmf.h>

/* For a program that owns its process, before any other call and before it starts a thread. It
 * makes the process-wide settings that the library otherwise leaves alone: BLAS gets no threads of
 * its own, HDF5 prints no errors and does nothing at exit, and GraphBLAS writes no files. */
PARNMF_API void parnmf_own_process(void);
