# find_package(parnmf) defines the target parnmf::parnmf.
include(CMakeFindDependencyMacro)
enable_language(C) # for MPI's C interface, which the header uses
find_dependency(MPI COMPONENTS C)
include(${CMAKE_CURRENT_LIST_DIR}/parnmf-targets.cmake)
