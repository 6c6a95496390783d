# A project that uses the library: an installed one, or with -DPARNMF_GIT=URL one that it fetches.
cmake_minimum_required(VERSION 3.22)
project(example LANGUAGES C)

if(PARNMF_GIT)
  include(FetchContent)
  FetchContent_Declare(parnmf GIT_REPOSITORY ${PARNMF_GIT} GIT_TAG ${PARNMF_GIT_TAG})
  FetchContent_MakeAvailable(parnmf)
else()
  find_package(parnmf 0.1 REQUIRED)
endif()

add_executable(example example.c)
target_link_libraries(example PRIVATE parnmf::parnmf)
