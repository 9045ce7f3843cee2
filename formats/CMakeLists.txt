ballast_library(formats)
target_link_libraries(ballast_formats PRIVATE
  ballast::zip CURL::libcurl JPEG::JPEG nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX OpenSSL::Crypto PNG::PNG
  ZLIB::ZLIB)
