find_package(CLI11 REQUIRED)

add_subdirectory(metrics)

add_executable(sweep_bench EXCLUDE_FROM_ALL sweep.cpp)
target_compile_options(sweep_bench PRIVATE -O0)
target_link_libraries(sweep_bench PRIVATE ballast_harness CLI11::CLI11)

add_executable(gate_faults EXCLUDE_FROM_ALL gate/faults.cpp)
target_compile_options(gate_faults PRIVATE -O0)
target_link_libraries(gate_faults PRIVATE ballast_harness CLI11::CLI11)
