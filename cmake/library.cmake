# How each folder's library is built.

set(CMAKE_CUDA_STANDARD 20)
if(CMAKE_VERSION VERSION_LESS 3.25.2)  # It does not know nvcc's flag for C++20.
  set(CMAKE_CUDA_STANDARD 17)
endif()
# So that the libraries can go into a shared one, such as a Python extension.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers;-fno-semantic-interposition>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${BALLAST_WERROR}>>:-Werror>"
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${BALLAST_WERROR}>>:--Werror=all-warnings>")

# What every user of the headers needs.
add_library(ballast_options INTERFACE)
set_target_properties(ballast_options PROPERTIES EXPORT_NAME options)
target_compile_features(ballast_options INTERFACE cxx_std_20)
target_include_directories(ballast_options INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/ballast>)
# pip's libtorch.so exports a std::filesystem::remove_all that crashes, so the real one must be found first.
target_link_options(ballast_options INTERFACE LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state)
# pip's LibTorch puts its own copy of fmt's headers on the include path, which no installed library matches.
if(EXISTS ${TORCH_INSTALL_PREFIX}/include/fmt AND NOT EXISTS ${TORCH_INSTALL_PREFIX}/lib/cmake/fmt)
  target_link_libraries(ballast_options INTERFACE torch fmt::fmt-header-only)
else()
  target_link_libraries(ballast_options INTERFACE torch fmt::fmt)
endif()
if(BALLAST_SANITIZE)
  target_compile_options(ballast_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${BALLAST_SANITIZE};-fno-sanitize-recover=all;-g1>")
  target_link_options(ballast_options INTERFACE -fsanitize=${BALLAST_SANITIZE})
endif()

# Parsing LibTorch's headers is most of a file's time, so the target's files are compiled folder by folder.
function(ballast_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${BALLAST_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  # The stand-in GPU takes the place of no_cuda.cpp, which must therefore be an object of its own.
  list(FILTER sources EXCLUDE REGEX "/no_cuda.cpp$|/cuda/[^/]*$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Makes ballast::NAME from the .cpp files of the calling folder and of the named subfolders.
# Files in a cuda/ subfolder are built only against a LibTorch with CUDA, and no_cuda.cpp only against one without.
function(ballast_library name)
  set(patterns)
  foreach(folder . ${ARGN})
    list(APPEND patterns ${folder}/*.cpp)
    if(BALLAST_CUDA)
      list(APPEND patterns ${folder}/cuda/*.cpp ${folder}/cuda/*.cu)
    endif()
  endforeach()
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  if(BALLAST_CUDA)
    list(FILTER sources EXCLUDE REGEX "/no_cuda.cpp$")
  endif()
  add_library(ballast_${name} STATIC ${sources})
  ballast_unite(ballast_${name})
  add_library(ballast::${name} ALIAS ballast_${name})
  set_target_properties(ballast_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(ballast_${name} PUBLIC ballast_options)
endfunction()
