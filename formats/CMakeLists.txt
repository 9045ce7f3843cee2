find_package(CURL REQUIRED)
find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
# Debian's and Ubuntu's CMake package for libzip fails unless its command-line tools are installed too.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)

ballast_library(formats)
target_include_directories(ballast_formats SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
target_link_libraries(ballast_formats PRIVATE
  CURL::libcurl JPEG::JPEG nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX OpenSSL::Crypto PNG::PNG ZLIB::ZLIB
  ${LIBZIP_LIBRARY})
