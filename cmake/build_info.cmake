# Writes OUTPUT, which defines what harness/common/build_info.h declares.

function(hash_code result)
  list(TRANSFORM ARGN PREPEND ${SOURCE}/)
  file(GLOB_RECURSE files ${ARGN})
  list(FILTER files INCLUDE REGEX "\\.(cpp|h|cu|cuh)$")
  set(hashes)
  foreach(file IN LISTS files)
    file(SHA256 ${file} hash)
    string(APPEND hashes ${hash})
  endforeach()
  string(SHA256 hash "${hashes}")
  string(SUBSTRING ${hash} 0 16 hash)
  set(${result} ${hash} PARENT_SCOPE)
endfunction()

hash_code(SAMPLING networks/* sampler/* harness/run/workshop.cpp harness/run/models.cpp
          harness/run/network_cache.cpp harness/run/guide_images.cpp)
hash_code(EXTRACTION networks/* metrics/extractors/* metrics/full_precision.* formats/*_codec.* formats/pixel_values.*
          formats/luma.h)

set(COMMIT unknown)
if(EXISTS ${SOURCE}/.git)
  execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=12 --exclude=*
                  OUTPUT_VARIABLE COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#include "harness/common/build_info.h"

const ballast::BuildInfo ballast::kBuild{"@VERSION@", "@COMMIT@", "@SAMPLING@", "@EXTRACTION@",
                                         R"path(@INSTALLED@)path", R"path(@SOURCE@/experiments)path"};
]])
