#pragma once

namespace ballast {

struct BuildInfo {
  const char* version;
  const char* commit;
  const char* sampling_code;    ///< A hash of the code that makes images.
  const char* extraction_code;  ///< A hash of the code that makes activations.
  const char* experiments;      ///< The folder of the bundled experiments.
};

extern const BuildInfo kBuild;

}  // namespace ballast
