add_library(parnmf_kernels INTERFACE)
