# Sets BALLAST_INTERNALS_FOUND to a definition for each private interface of LibTorch that works here.
# networks/torch_internals.cpp and networks/ops/simd/vector.h have a public fallback for each of the others.

option(BALLAST_TORCH_INTERNALS "Use those of LibTorch's private interfaces that work" ON)

# It builds and runs the very code that would use them.
function(ballast_internals_work result)
  list(TRANSFORM ARGN PREPEND -D)
  set(CMAKE_TRY_COMPILE_CONFIGURATION None)
  # By path, since the targets of pip's LibTorch name others that do not exist.
  get_target_property(cpu_library torch_cpu LOCATION)
  get_target_property(core_library c10 LOCATION)
  try_run(status built
    SOURCES ${PROJECT_SOURCE_DIR}/cmake/torch_internals_check.cpp NO_CACHE
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR};${TORCH_INCLUDE_DIRS}"
    COMPILE_DEFINITIONS ${ARGN} LINK_LIBRARIES ${cpu_library} ${core_library} RUN_OUTPUT_VARIABLE ignored)
  string(COMPARE EQUAL "${status}" 0 works)
  set(${result} ${works} PARENT_SCOPE)
endfunction()

set(internals BRGEMM AMX_QUERY SOFTMAX_BACKWARD FUSED_CONVOLUTION FUSED_OPTIMIZER SCRIPT_GRAPHS VECTORIZED)
list(TRANSFORM internals PREPEND BALLAST_HAS_)
set(checked_for "${Torch_DIR} ${Torch_VERSION} ${BALLAST_TORCH_INTERNALS} ${internals}")
if(NOT checked_for STREQUAL "${BALLAST_INTERNALS_CHECKED}")
  set(found)
  if(BALLAST_TORCH_INTERNALS)
    ballast_internals_work(all_work ${internals})
    foreach(internal IN LISTS internals)
      set(works ${all_work})
      if(NOT works)
        ballast_internals_work(works ${internal})
      endif()
      if(works)
        list(APPEND found ${internal})
      else()
        message(WARNING "This LibTorch fails the check for ${internal}, so Ballast uses a slower fallback")
      endif()
    endforeach()
  endif()
  set(BALLAST_INTERNALS_FOUND "${found}" CACHE INTERNAL "")
  set(BALLAST_INTERNALS_CHECKED "${checked_for}" CACHE INTERNAL "")
endif()
