# What the sampler and the metrics need, both here and in a project that finds the installed package.

# Makes ballast::NAME for a library that has no usable CMake package.
function(ballast_find name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" SOVERSION "")
  if(TARGET ballast::${name})
    return()
  endif()
  # pip keeps NVIDIA's libraries beside LibTorch, without their unversioned links.
  set(beside_torch ${TORCH_INSTALL_PREFIX}/../nvidia/${name})
  find_path(BALLAST_${name}_HEADERS ${name}.h HINTS ${beside_torch}/include PATH_SUFFIXES ${name} REQUIRED)
  find_library(BALLAST_${name}_LIBRARY NAMES ${name} lib${name}.so.${arg_SOVERSION} NAMES_PER_DIR
               HINTS ${beside_torch}/lib REQUIRED)
  add_library(ballast::${name} UNKNOWN IMPORTED)
  set_target_properties(ballast::${name} PROPERTIES
    IMPORTED_LOCATION ${BALLAST_${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${BALLAST_${name}_HEADERS})
endfunction()

# Torch's own configuration needs the CUDA language enabled before it is read.
find_library(BALLAST_TORCH_CUDA torch_cuda HINTS ${Torch_DIR}/../../../lib PATH_SUFFIXES ../../lib
             NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
if(BALLAST_TORCH_CUDA)
  enable_language(CUDA)
endif()
find_package(Torch 2.10 REQUIRED)
set(BALLAST_CUDA OFF)
if(TARGET torch_cuda)
  set(BALLAST_CUDA ON)
endif()
message(STATUS "Ballast: LibTorch ${Torch_VERSION}, CUDA ${BALLAST_CUDA}")

find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
# Debian's and Ubuntu's package for libzip fails unless its command-line tools are installed too.
ballast_find(zip)
