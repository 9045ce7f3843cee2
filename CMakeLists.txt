cmake_minimum_required(VERSION 3.25)
project(ballast VERSION 0.1.0 LANGUAGES C CXX)

option(BALLAST_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(BALLAST_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/libtorch.cmake)
include(cmake/library.cmake)

foreach(folder formats networks sampler metrics cluster harness)
  add_subdirectory(${folder})
endforeach()

if(BALLAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
