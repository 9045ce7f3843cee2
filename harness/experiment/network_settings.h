#pragma once

#include <string>

#include "formats/checkpoint.h"
#include "harness/common/json.h"
#include "harness/experiment/catalog.h"
#include "harness/experiment/settings.h"
#include "networks/adm_config.h"
#include "networks/dit.h"
#include "networks/script.h"
#include "networks/vae.h"

namespace ballast {

struct NetworkSettings {
  enum class Role { kDenoiser, kGuide, kDecoder };
  enum class Family { kAdm, kDit, kVae, kVgg, kScript };

  Role role = Role::kDenoiser;
  Family family = Family::kAdm;
  std::string name;  ///< Its section, if that is not named after its role.
  std::string preset;
  AdmConfig config;  ///< Other families keep their sizes here too, as far as they have them.
  int64_t patch = 2;
  VaeConfig vae;
  ScriptInput input;
  InputFile weights;  ///< Or the script.
  CheckpointPart part;

  /// Its section of an experiment file.
  [[nodiscard]] std::string section() const;
  [[nodiscard]] DitConfig dit() const {
    return {config.image_size, config.channels, config.outputs, patch,
            config.width,      config.blocks,   config.heads,   config.labels};
  }
};

/// A preset beneath the section's own keys, or a script. `noised` picks a guide's usual weights where it has
/// two. `name` is as in `NetworkSettings`. A decoder starts from `preset` if its section names none.
NetworkSettings read_network(Settings& settings, NetworkSettings::Role role, bool noised,
                             const std::string& name = "", const std::string& preset = "");

/// The keys input_size, mean and std below `section`.
ScriptInput read_script_input(Settings& settings, const std::string& section);
Json describe(const ScriptInput& input);

/// Refuses a network that is not fully described, or cannot be built.
void check_network(const NetworkSettings& network, const Settings& settings);

/// The architecture and the part of the file, without the file itself.
Json describe(const NetworkSettings& network);

/// Of any network but a script.
Layout layout_for(const NetworkSettings& network);

/// Throws an `InputError` that names the tensors that do not fit, and a preset that would.
StateDict read_fitting_checkpoint(const NetworkSettings& network);

}  // namespace ballast
