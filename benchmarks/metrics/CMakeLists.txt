find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# Built on request. They only call the library, so optimising them would buy nothing but compile time.
foreach(program bench calibrate)
  add_executable(metrics_${program} EXCLUDE_FROM_ALL ${program}.cpp)
  target_compile_options(metrics_${program} PRIVATE -O0)
  target_link_libraries(metrics_${program} PRIVATE ballast_metrics CLI11::CLI11 nlohmann_json::nlohmann_json)
endforeach()
