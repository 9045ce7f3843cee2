find_package(MPI REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

ballast_library(cluster)
target_link_libraries(ballast_cluster PRIVATE MPI::MPI_C Threads::Threads)
target_compile_definitions(ballast_cluster PRIVATE OMPI_SKIP_MPICXX BALLAST_MPIRUN="${MPIEXEC_EXECUTABLE}")

if(BALLAST_CUDA)
  # pip keeps the NCCL that LibTorch loads in a package beside it.
  set(beside_torch ${TORCH_INSTALL_PREFIX}/../nvidia/nccl)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${beside_torch}/include REQUIRED)
  find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 NAMES_PER_DIR HINTS ${beside_torch}/lib REQUIRED)
  target_include_directories(ballast_cluster SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(ballast_cluster PRIVATE ${NCCL_LIBRARY})
endif()
