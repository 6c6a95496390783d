# A project of its own, which run.sh builds with clang. Each C file here is a libFuzzer target.
cmake_minimum_required(VERSION 3.22)
project(parnmf_fuzz LANGUAGES C)

add_compile_definitions(_GNU_SOURCE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
set(PARNMF_PROGRAM ON CACHE BOOL "")
set(PARNMF_TESTS OFF CACHE BOOL "")
add_subdirectory(../.. parnmf EXCLUDE_FROM_ALL)

# The layers that reading passes through. The kernels would take minutes to build this way.
set(instrumented -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
foreach(layer base comm sparse io)
  target_compile_options(parnmf_${layer} PRIVATE ${instrumented})
endforeach()

file(GLOB targets CONFIGURE_DEPENDS *.c)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE ${instrumented})
  target_link_libraries(${name} PRIVATE parnmf_io -fsanitize=address,undefined,fuzzer)
endforeach()
