# Finds LibTorch, and sets BALLAST_CUDA when it was built with CUDA.

# Torch's own configuration needs the CUDA language enabled before it is read.
find_library(BALLAST_TORCH_CUDA torch_cuda HINTS ${Torch_DIR}/../../../lib PATH_SUFFIXES ../../lib
             NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
if(BALLAST_TORCH_CUDA)
  enable_language(CUDA)
endif()
find_package(Torch 2.10 REQUIRED)

if(TARGET torch_cuda)
  set(BALLAST_CUDA ON)
  set(CMAKE_CUDA_STANDARD 20)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # It does not know nvcc's flag for C++20.
    set(CMAKE_CUDA_STANDARD 17)
  endif()
else()
  set(BALLAST_CUDA OFF)
endif()
message(STATUS "Ballast: LibTorch ${Torch_VERSION}, CUDA ${BALLAST_CUDA}")

# Makes ballast::NAME for one of NVIDIA's libraries. pip keeps those that LibTorch loads in packages beside it.
function(ballast_find_nvidia name major)
  set(beside_torch ${TORCH_INSTALL_PREFIX}/../nvidia/${name})
  find_path(${name}_HEADERS ${name}.h HINTS ${beside_torch}/include REQUIRED)
  find_library(${name}_LIBRARY NAMES ${name} lib${name}.so.${major} NAMES_PER_DIR HINTS ${beside_torch}/lib REQUIRED)
  add_library(ballast::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(ballast::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_HEADERS})
endfunction()
