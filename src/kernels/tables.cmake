# simd/table.c is compiled once for each precision and instruction set.
function(add_kernel_tables target name vector_bytes)
  foreach(precision single double)
    set(objects parnmf_${name}_${precision})
    add_library(${objects} OBJECT ${PROJECT_SOURCE_DIR}/src/kernels/simd/table.c)
    target_link_libraries(${objects} PRIVATE parnmf_base)
    # Further checks would keep vectors out of registers, and make a fit four times as slow.
    if(PARNMF_SANITIZE)
      target_compile_options(${objects} PRIVATE -O2 -fno-sanitize-address-use-after-scope
                             -fno-sanitize=null,pointer-overflow,object-size,alignment)
    endif()
    target_compile_options(${objects} PRIVATE -ffp-contract=fast ${ARGN})
    target_compile_definitions(${objects} PRIVATE
      TABLE=${name}_${precision}_kernels DOUBLE_TABLE=${name}_double_kernels
      TARGET_NAME="${name}" VECTOR_BYTES=${vector_bytes}
      DOUBLE_PRECISION=$<STREQUAL:${precision},double>)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
  endforeach()
endfunction()

add_kernel_tables(parnmf_kernels portable 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernel_tables(parnmf_kernels avx2 32 -mavx2 -mfma)
  add_kernel_tables(parnmf_kernels avx512 64 -mavx512f -mavx512dq -mfma -mprfchw)
endif()
