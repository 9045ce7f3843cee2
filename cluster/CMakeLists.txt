find_package(MPI REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

ballast_library(cluster)
target_link_libraries(ballast_cluster PRIVATE MPI::MPI_C Threads::Threads)
target_compile_definitions(ballast_cluster PRIVATE OMPI_SKIP_MPICXX BALLAST_MPIRUN="${MPIEXEC_EXECUTABLE}")

if(BALLAST_CUDA)
  ballast_find(nccl SOVERSION 2)
  target_link_libraries(ballast_cluster PRIVATE ballast::nccl)
endif()
