ballast_library(networks ops)
target_link_libraries(ballast_networks PUBLIC ballast_formats OpenMP::OpenMP_CXX)

include(${PROJECT_SOURCE_DIR}/cmake/torch_internals.cmake)
set_source_files_properties(torch_internals.cpp PROPERTIES COMPILE_DEFINITIONS "${BALLAST_INTERNALS_FOUND}")

# One program serves every node of a cluster, so the vector kernels are built for each instruction set.
set(flags_DEFAULT)
set(flags_AVX2 -mavx2 -mfma -mf16c)
set(flags_AVX512 -mavx512f -mavx512bw -mavx512vl -mavx512dq -mfma -mf16c)
set(instruction_sets DEFAULT)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND instruction_sets AVX2 AVX512)
endif()
foreach(set IN LISTS instruction_sets)
  add_library(ballast_simd_${set} OBJECT ops/simd/kernels.cpp)
  target_link_libraries(ballast_simd_${set} PRIVATE ballast_options)
  target_compile_definitions(ballast_simd_${set} PRIVATE CPU_CAPABILITY=${set} CPU_CAPABILITY_${set}
                                                         ${BALLAST_INTERNALS_FOUND})
  target_compile_options(ballast_simd_${set} PRIVATE -O3 -Wno-psabi ${flags_${set}})
  target_sources(ballast_networks PRIVATE $<TARGET_OBJECTS:ballast_simd_${set}>)
endforeach()
# These checks keep the kernels' sums out of registers, which is sixty times slower. Bounds are still checked.
if(BALLAST_SANITIZE MATCHES address)
  set_source_files_properties(ops/simd/kernels.cpp PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize-address-use-after-scope;-fno-sanitize=null,alignment,pointer-overflow,object-size")
endif()
