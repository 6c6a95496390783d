cmake_minimum_required(VERSION 3.22)
project(parnmf VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Distributed non-negative matrix factorization of large sparse matrices")

include(CMakeDependentOption)
option(PARNMF_PROGRAM "Build the program as well as the library" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(PARNMF_TESTS "Build the test programs" ON PARNMF_PROGRAM OFF)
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
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla -Wno-missing-field-initializers -fno-math-errno
                    # clang would flag each NAN, and each variable that is there for its cleanup.
                    $<IF:$<C_COMPILER_ID:GNU>,-Wdouble-promotion,-Wno-unused-variable>
                    $<$<BOOL:${PARNMF_WERROR}>:-Werror>
                    $<$<CONFIG:>:-O3>) # inside a project that sets no build type
if(PARNMF_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=address,undefined)
endif()

include(src/cmake/dependencies.cmake)

# A layer is a folder of sources. It is reached as "NAME/file.h" through an include folder that
# holds a link to it alone, so a layer can include only the layers that it names.
function(add_layer name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.[ch])
  list(FILTER sources EXCLUDE REGEX kernels/simd/) # see tables.cmake
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${view}/${name} SYMBOLIC)
  add_library(parnmf_${name} STATIC ${sources})
  set_target_properties(parnmf_${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(parnmf_${name} PUBLIC ${view})
  target_link_libraries(parnmf_${name} PUBLIC ${ARGN})
endfunction()

add_layer(base src/base MPI::MPI_C OpenMP::OpenMP_C m)
target_include_directories(parnmf_base PUBLIC include)
add_layer(comm src/comm parnmf_base)
add_layer(sparse src/sparse parnmf_comm found::graphblas)
add_layer(kernels src/kernels parnmf_base)
include(src/kernels/tables.cmake)
add_layer(dist src/dist parnmf_comm parnmf_sparse parnmf_kernels found::scalapack LAPACK::LAPACK)
add_layer(solver src/solver parnmf_dist)

add_layer(analysis src/analysis parnmf_solver)
add_layer(io io parnmf_sparse HDF5::HDF5 PkgConfig::jansson PkgConfig::archive
          PkgConfig::icu PkgConfig::utf8proc PkgConfig::zstd found::deflate found::lzf ZLIB::ZLIB)
add_layer(workflow src/workflow parnmf_analysis parnmf_io)
include(src/workflow/page/embed.cmake)

add_library(parnmf SHARED $<TARGET_OBJECTS:parnmf_workflow>)
add_library(parnmf::parnmf ALIAS parnmf)
target_link_libraries(parnmf PUBLIC MPI::MPI_C PRIVATE parnmf_workflow)
target_link_options(parnmf PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/cmake/exports.map)
target_include_directories(parnmf INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(parnmf PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The program links the shared library, so it can include and call nothing but the public API.
if(PARNMF_PROGRAM)
  add_layer(cli src/cli parnmf PkgConfig::jansson m)
  add_executable(parnmf_program $<TARGET_OBJECTS:parnmf_cli>)
  target_link_libraries(parnmf_program PRIVATE parnmf_cli)
  set_target_properties(parnmf_program PROPERTIES OUTPUT_NAME parnmf)
endif()

if(PARNMF_TESTS)
  add_subdirectory(tests)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(src/cmake/install.cmake)
endif()
