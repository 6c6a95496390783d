# Finds the outside libraries.

# For the libraries that ship no usable CMake or pkg-config file: defines the target found::NAME.
function(find_plain_library name header)
  find_library(${name}_LIBRARY NAMES ${ARGN} NAMES_PER_DIR REQUIRED)
  add_library(found::${name} UNKNOWN IMPORTED)
  set_target_properties(found::${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY})
  if(header)
    # Beside the library first, or another installation's header could be paired with it.
    cmake_path(GET ${name}_LIBRARY PARENT_PATH folder)
    find_path(${name}_INCLUDE_DIR ${header} HINTS ${folder}/../include
              PATH_SUFFIXES suitesparse liblzf REQUIRED)
    target_include_directories(found::${name} INTERFACE ${${name}_INCLUDE_DIR})
  endif()
endfunction()

find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(LAPACK REQUIRED)
if(MPI_C_LIB_NAMES MATCHES mpich) # Debian has a ScaLAPACK for each MPI
  find_plain_library(scalapack "" scalapack-mpich scalapack)
else()
  find_plain_library(scalapack "" scalapack-openmpi scalapack)
endif()
find_plain_library(graphblas GraphBLAS.h graphblas)

find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
find_plain_library(deflate libdeflate.h deflate)
find_plain_library(lzf lzf.h lzf)
find_package(PkgConfig REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(archive REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(icu REQUIRED IMPORTED_TARGET icu-uc)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
