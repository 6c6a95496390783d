# Finds the outside libraries. The solver's are always needed; the rest only by the program.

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

# Asks the header, since HDF5_IS_PARALLEL is empty with some parallel builds.
function(require_parallel_hdf5)
  include(CheckSymbolExists)
  set(CMAKE_REQUIRED_LIBRARIES HDF5::HDF5 MPI::MPI_C)
  check_symbol_exists(H5_HAVE_PARALLEL H5pubconf.h PARNMF_HDF5_IS_PARALLEL)
  if(NOT PARNMF_HDF5_IS_PARALLEL)
    message(FATAL_ERROR "The HDF5 in ${HDF5_INCLUDE_DIRS} was built without MPI. Install a "
                        "parallel one or point HDF5_ROOT at it, then use a new build folder.")
  endif()
endfunction()

find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(LAPACK REQUIRED)
find_plain_library(scalapack "" scalapack-openmpi scalapack)
find_plain_library(graphblas GraphBLAS.h graphblas)

if(PARNMF_PROGRAM)
  set(HDF5_PREFER_PARALLEL ON)
  find_package(HDF5 REQUIRED COMPONENTS C)
  require_parallel_hdf5()
  find_package(ZLIB REQUIRED)
  find_plain_library(deflate libdeflate.h deflate)
  find_plain_library(lzf lzf.h lzf)
  find_library(csv_LIBRARY csv) # optional, since neither conda-forge nor Spack has it
  if(csv_LIBRARY)
    find_plain_library(csv csv.h csv)
  endif()
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
  pkg_check_modules(archive REQUIRED IMPORTED_TARGET libarchive)
  pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
endif()
