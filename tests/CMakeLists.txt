find_package(GTest REQUIRED)
find_package(MPI REQUIRED COMPONENTS C)
find_package(rapidcheck REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(ballast_test_support OBJECT ${support})
ballast_unite(ballast_test_support)
target_link_libraries(ballast_test_support PUBLIC ballast_formats GTest::gmock rapidcheck)
target_compile_definitions(ballast_test_support PRIVATE
  BALLAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}" BALLAST_MPIRUN="${MPIEXEC_EXECUTABLE}")

if(NOT BALLAST_CUDA)
  add_subdirectory(standin)
endif()

# One program per code folder. Tests are not optimised: LibTorch's headers make that slow.
foreach(folder formats networks sampler metrics cluster harness)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  ballast_unite(${folder}_tests)
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_link_libraries(${folder}_tests PRIVATE ballast_test_support ballast_${folder})
  add_test(NAME ${folder} COMMAND ${folder}_tests)
  set_tests_properties(${folder} PROPERTIES TIMEOUT 1800)
endforeach()

add_dependencies(harness_tests ballast)
target_compile_definitions(harness_tests PRIVATE BALLAST_PROGRAM="$<TARGET_FILE:ballast>")

if(NOT BALLAST_CUDA)
  foreach(folder networks sampler metrics cluster)
    target_link_libraries(${folder}_tests PRIVATE ballast_standin_gpu)
  endforeach()
  target_sources(sampler_tests PRIVATE standin/standin_test.cpp)
  add_dependencies(harness_tests ballast_standin)
  target_compile_definitions(harness_tests PRIVATE BALLAST_STANDIN_PROGRAM="$<TARGET_FILE:ballast_standin>")
endif()

# These need root, and the second needs Slurm's packages. Without them they are skipped, except in CI.
foreach(script hosts slurm)
  add_test(NAME ${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cluster/${script}.sh $<TARGET_FILE:ballast> ${MPIEXEC_EXECUTABLE})
  set_tests_properties(${script} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)
endforeach()

add_test(NAME bootstrap COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/bootstrap.sh ${PROJECT_SOURCE_DIR})
add_test(NAME manual COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/manual.sh $<TARGET_FILE:ballast> ${PROJECT_SOURCE_DIR})
list(JOIN CMAKE_PREFIX_PATH "$<SEMICOLON>" prefixes)
add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/install.sh
  ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR} -G ${CMAKE_GENERATOR}
  -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DCMAKE_PREFIX_PATH=${prefixes} -DTorch_DIR=${Torch_DIR}
  -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
  -DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER} -DCMAKE_CUDA_HOST_COMPILER=${CMAKE_CUDA_HOST_COMPILER}
  "-DTORCH_CUDA_ARCH_LIST=$<JOIN:${TORCH_CUDA_ARCH_LIST}, >")
set_tests_properties(manual install PROPERTIES TIMEOUT 1800)
if(NOT BALLAST_CUDA)
  # This build refuses to leave a host's GPU idle.
  set_tests_properties(manual install PROPERTIES ENVIRONMENT_MODIFICATION CUDA_VISIBLE_DEVICES=set:-1)
endif()

# OpenMP leaks a little. Open MPI leaks more, and patches the same functions as the sanitizers.
if(BALLAST_SANITIZE)
  set_tests_properties(formats networks sampler metrics PROPERTIES
    ENVIRONMENT LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.txt)
  set_tests_properties(cluster harness hosts slurm manual install PROPERTIES
    TIMEOUT 7200 ENVIRONMENT "OMPI_MCA_memory=^patcher;PMIX_MCA_gds=hash;ASAN_OPTIONS=detect_leaks=0;TSAN_OPTIONS=halt_on_error=1:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/races.txt")
endif()

# So that the linter sees it.
add_executable(linted_example EXCLUDE_FROM_ALL ../examples/own_guide/main.cpp)
target_link_libraries(linted_example PRIVATE ballast::sampler ballast::metrics)
target_compile_definitions(linted_example PRIVATE FASHION="${ballast_EXPERIMENTS_DIR}/fashion")
