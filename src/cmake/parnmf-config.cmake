# find_package(parnmf) defines the target parnmf::parnmf.
include(CMakeFindDependencyMacro)
enable_language(C) # for MPI's C interface, which the header uses
# Another MPI than the library's would crash it, and the machine's default may be another.
if(NOT MPI_C_COMPILER AND EXISTS "@MPI_C_COMPILER@")
  set(MPI_C_COMPILER "@MPI_C_COMPILER@" CACHE FILEPATH "The MPI that parnmf was built with")
endif()
find_dependency(MPI COMPONENTS C)
include(${CMAKE_CURRENT_LIST_DIR}/parnmf-targets.cmake)
