cmake_minimum_required(VERSION 3.25)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")  # A fetched Ballast is built with this too.
project(own_guide LANGUAGES CXX)

# An installed Ballast if there is one, and otherwise the repository at -DBALLAST_URL=...
include(FetchContent)
option(BALLAST_BUILD_PROGRAM "Build Ballast's own program too" OFF)
FetchContent_Declare(ballast GIT_REPOSITORY "${BALLAST_URL}" GIT_TAG main FIND_PACKAGE_ARGS 0.1)
FetchContent_MakeAvailable(ballast)

add_executable(own_guide main.cpp)
target_link_libraries(own_guide PRIVATE ballast::sampler ballast::metrics)
target_compile_definitions(own_guide PRIVATE FASHION="${ballast_EXPERIMENTS_DIR}/fashion")
