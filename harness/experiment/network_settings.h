#pragma once

#include <string>

#include "formats/checkpoint.h"
#include "harness/experiment/catalog.h"
#include "harness/experiment/settings.h"
#include "harness/json.h"
#include "networks/adm_config.h"

namespace ballast {

struct NetworkSettings {
  enum class Role { kDenoiser, kGuide };

  Role role = Role::kDenoiser;
  std::string preset;
  AdmConfig config;
  InputFile weights;
  CheckpointPart part;

  /// Its section of an experiment file.
  [[nodiscard]] std::string section() const { return role == Role::kDenoiser ? "denoiser" : "guide"; }
};

/// A preset beneath the section's own keys. `noised` picks a guide's usual weights where it has two.
NetworkSettings read_network(Settings& settings, NetworkSettings::Role role, bool noised);

/// Refuses a network that is not fully described, or cannot be built.
void check_network(const NetworkSettings& network, const Settings& settings);

/// The architecture and the part of the file, without the file itself.
Json describe(const NetworkSettings& network);

/// Throws an `InputError` that names the tensors that do not fit, and a preset that would.
StateDict read_fitting_checkpoint(const NetworkSettings& network);

}  // namespace ballast
