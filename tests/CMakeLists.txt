# Each file in programs/ is a test program that pytest runs; each in shims/ is a library to preload.
file(GLOB programs CONFIGURE_DEPENDS programs/*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE parnmf_workflow)
endforeach()

add_executable(text_to_report consumer/text_to_report.c)
target_link_libraries(text_to_report PRIVATE parnmf)

# The wide kernels without their instructions, so that any CPU can test them.
add_kernel_tables(check_kernels emulated256 32 -O0 -Wno-psabi)
add_kernel_tables(check_kernels emulated512 64 -O0 -Wno-psabi)

file(GLOB shims CONFIGURE_DEPENDS shims/*.c)
foreach(source ${shims})
  get_filename_component(name ${source} NAME_WE)
  add_library(${name} MODULE ${source})
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET default)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

foreach(name kernels api libraries simulated task)
  add_executable(bench_${name} bench/${name}.c)
  target_link_libraries(bench_${name} PRIVATE parnmf_workflow)
endforeach()
target_compile_options(bench_kernels PRIVATE -ffp-contract=fast
                       $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-march=native>)
