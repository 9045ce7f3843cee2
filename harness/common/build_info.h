#pragma once

namespace ballast {

struct BuildInfo {
  const char* version;
  const char* commit;
  const char* sampling_code;          ///< A hash of the code that makes images.
  const char* extraction_code;        ///< A hash of the code that makes activations.
  const char* installed_experiments;  ///< Their folder, from that of the installed program.
  const char* source_experiments;     ///< The same in the checkout that it was built from.
};

extern const BuildInfo kBuild;

}  // namespace ballast
