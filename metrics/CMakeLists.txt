find_package(nlohmann_json REQUIRED)

ballast_library(metrics extractors)
target_link_libraries(ballast_metrics PUBLIC ballast_networks PRIVATE nlohmann_json::nlohmann_json)
