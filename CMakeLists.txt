cmake_minimum_required(VERSION 3.22)
project(parnmf VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Distributed non-negative matrix factorization of large sparse matrices")

option(PARNMF_WERROR "Treat warnings as errors" OFF)
option(PARNMF_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE PARNMF_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wdouble-promotion -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -Wno-missing-field-initializers -fno-math-errno
                    $<$<BOOL:${PARNMF_WERROR}>:-Werror>)
if(PARNMF_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(LAPACK REQUIRED)
find_package(PkgConfig REQUIRED)
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 REQUIRED COMPONENTS C)

# For the libraries that ship no usable CMake or pkg-config file: defines the target found::NAME.
function(find_plain_library name header)
  find_library(${name}_LIBRARY NAMES ${ARGN} NAMES_PER_DIR REQUIRED)
  add_library(found::${name} UNKNOWN IMPORTED)
  set_target_properties(found::${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY})
  if(header)
    find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES suitesparse liblzf REQUIRED)
    target_include_directories(found::${name} INTERFACE ${${name}_INCLUDE_DIR})
  endif()
endfunction()
find_plain_library(scalapack "" scalapack-openmpi scalapack)
find_plain_library(graphblas GraphBLAS.h graphblas)
find_plain_library(lzf lzf.h lzf)
find_plain_library(csv csv.h csv)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(archive REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# A layer is a folder of sources. It is reached as "NAME/file.h" through an include folder that
# holds a link to it alone, so a layer can include only the layers that it names.
function(add_layer name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${view}/${name} SYMBOLIC)
  add_library(parnmf_${name} STATIC ${sources} src/base/error.h)
  set_target_properties(parnmf_${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(parnmf_${name} PUBLIC ${view})
  target_link_libraries(parnmf_${name} PUBLIC ${ARGN})
endfunction()

add_layer(base src/base MPI::MPI_C OpenMP::OpenMP_C m)
target_include_directories(parnmf_base PUBLIC include)
add_layer(comm src/comm parnmf_base)
add_layer(sparse src/sparse parnmf_base found::graphblas)
add_subdirectory(src/kernels)
add_layer(dist src/dist parnmf_comm parnmf_sparse parnmf_kernels found::scalapack LAPACK::LAPACK)
add_layer(solver src/solver parnmf_dist)
add_layer(analysis src/analysis parnmf_solver)
add_layer(io io parnmf_analysis HDF5::HDF5 PkgConfig::jansson PkgConfig::archive
          PkgConfig::utf8proc found::lzf found::csv)
add_layer(cli src/cli parnmf_io)
include(src/cli/page/embed.cmake OPTIONAL)

add_executable(parnmf_program src/base/error.h)
set_target_properties(parnmf_program PROPERTIES OUTPUT_NAME parnmf LINKER_LANGUAGE C)
target_link_libraries(parnmf_program PRIVATE -Wl,--whole-archive parnmf_cli -Wl,--no-whole-archive)

add_library(parnmf SHARED src/base/error.h)
set_target_properties(parnmf PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(parnmf PRIVATE -Wl,--whole-archive parnmf_solver -Wl,--no-whole-archive)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(tests)
endif()
