# A CUDA device inside a build without CUDA. Linked ahead of the libraries, these objects take the place of each
# no_cuda.cpp, so that the product needs no branch for them.
find_package(Boost CONFIG REQUIRED COMPONENTS context)

set(headers ${CMAKE_CURRENT_BINARY_DIR}/include)
foreach(header ATen/cuda/CUDAContextLight.h ATen/cuda/CUDAGraph.h c10/cuda/CUDACachingAllocator.h
               c10/cuda/CUDAException.h c10/cuda/CUDAGuard.h c10/cuda/CUDAStream.h cuda_bf16.h cuda_fp16.h nccl.h)
  file(CONFIGURE OUTPUT ${headers}/${header} CONTENT "#include \"tests/standin/cuda_api.h\"\n")
endforeach()

file(GLOB own CONFIGURE_DEPENDS *.cpp)
list(FILTER own EXCLUDE REGEX "_test.cpp$")
foreach(folder cluster networks/ops sampler)
  file(GLOB found CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/cuda/*.cpp ${PROJECT_SOURCE_DIR}/${folder}/cuda/*.cu)
  list(APPEND product ${found})
endforeach()

set(kernels ${product})
list(FILTER kernels INCLUDE REGEX "cu$")
set(kernel_options -O3 -fno-strict-aliasing -Wno-sign-compare -Wno-unknown-pragmas)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND kernel_options -mfma -mf16c)
endif()
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${kernel_options}")

add_library(ballast_standin_gpu OBJECT ${own} ${product})
target_include_directories(ballast_standin_gpu BEFORE PRIVATE ${headers})
target_compile_definitions(ballast_standin_gpu PRIVATE OMPI_SKIP_MPICXX)
target_link_libraries(ballast_standin_gpu PUBLIC ballast_cluster ballast_sampler PRIVATE Boost::context MPI::MPI_C)

add_executable(ballast_standin)
target_link_libraries(ballast_standin PRIVATE ballast_program ballast_standin_gpu)
