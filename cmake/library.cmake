find_package(fmt REQUIRED)

add_library(ballast_options INTERFACE)
target_include_directories(ballast_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(ballast_options INTERFACE BALLAST_CUDA=$<BOOL:${BALLAST_CUDA}>)
target_compile_options(ballast_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${BALLAST_WERROR}>>:-Werror>"
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${BALLAST_WERROR}>>:--Werror=all-warnings>")
# Header-only, because pip's LibTorch puts its own copy of fmt's headers on the include path.
target_link_libraries(ballast_options INTERFACE torch fmt::fmt-header-only)

# Makes ballast_NAME from the .cpp files of the calling folder and of the named subfolders.
# Files in a cuda/ subfolder are built only against a LibTorch with CUDA.
function(ballast_library name)
  set(patterns)
  foreach(folder . ${ARGN})
    list(APPEND patterns ${folder}/*.cpp)
    if(BALLAST_CUDA)
      list(APPEND patterns ${folder}/cuda/*.cpp ${folder}/cuda/*.cu)
    endif()
  endforeach()
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(ballast_${name} STATIC ${sources})
  target_link_libraries(ballast_${name} PUBLIC ballast_options)
endfunction()
