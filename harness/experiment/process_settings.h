// The keys that say how a row is sampled, whatever its networks.
#pragma once

#include <string>

#include "harness/experiment/network_settings.h"
#include "sampler/process.h"

namespace ballast {

class ProcessSettings {
 public:
  /// The method's and the denoiser's defaults, beneath the keys.
  ProcessSettings(Settings& settings, const NetworkSettings& denoiser);

  /// With its schedule. Without guidance, every method is plain sampling.
  [[nodiscard]] Process process(const Settings& settings, bool guided) const;
  /// The settings that have an effect, and no other, so that changing those starts no new row.
  [[nodiscard]] Json describe(bool guided) const;

  [[nodiscard]] double scale() const { return process_.rule.scale; }

 private:
  Process process_;
  std::vector<double> betas_;
  std::string betas_name_;  ///< Not a hash of computed values, whose last bits depend on the maths library.
  std::string steps_;
};

}  // namespace ballast
