find_package(CLI11 REQUIRED)
find_package(HighFive 3 REQUIRED)
find_package(indicators REQUIRED)
find_package(yaml-cpp 0.8 REQUIRED)
# Cairo has no CMake package, and PLplot's wants its Fortran and Tcl bindings too.
ballast_find(cairo)
ballast_find(plplot)

# Checked at every build, and rewritten only when the commit or the hashed code has changed.
set(build_info ${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp)
file(RELATIVE_PATH installed ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/ballast/experiments)
add_custom_target(ballast_build_info
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION} -DOUTPUT=${build_info}
          -DINSTALLED=${installed} -P ${PROJECT_SOURCE_DIR}/cmake/build_info.cmake
  BYPRODUCTS ${build_info} COMMENT "Checking the commit and the code hashes" VERBATIM)

ballast_library(harness common store experiment run commands tune train report gate)
target_sources(ballast_harness PRIVATE ${build_info})
target_link_libraries(ballast_harness
  PUBLIC ballast_cluster ballast_metrics ballast_sampler nlohmann_json::nlohmann_json
  PRIVATE HighFive::HighFive indicators::indicators OpenSSL::Crypto ballast::cairo ballast::plplot
          yaml-cpp::yaml-cpp ZLIB::ZLIB)

file(GLOB program CONFIGURE_DEPENDS program/*.cpp)
add_library(ballast_program OBJECT ${program})
ballast_unite(ballast_program)
target_compile_options(ballast_program PRIVATE -O0)  # It only parses arguments, and CLI11 is slow to optimise.
target_link_libraries(ballast_program PUBLIC ballast_harness PRIVATE CLI11::CLI11)
add_executable(ballast)
target_link_libraries(ballast PRIVATE ballast_program)
