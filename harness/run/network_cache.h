#pragma once

#include <map>
#include <memory>
#include <string>

#include "harness/experiment/experiment.h"
#include "sampler/image_guides.h"
#include "sampler/probe.h"

namespace ballast {

/// Loads each network when it is first needed, and hands it out in the form that the sampler takes.
class NetworkCache {
 public:
  /// With `random`, all but scripts get random weights, and their files are not read.
  explicit NetworkCache(at::Device device, bool random = false) : device_(device), random_(random) {}

  Denoiser denoiser(const NetworkSettings& settings, at::ScalarType dtype);
  Logits classifier(const NetworkSettings& settings, at::ScalarType dtype);
  Objective objective(const NetworkSettings& settings);
  Perceiver perceiver(const NetworkSettings& settings, at::ScalarType dtype);
  /// The latent is divided by `scale` first.
  ImageMap decoder(const NetworkSettings& settings, double scale, at::ScalarType dtype);
  std::function<at::Tensor(const RuleInput&)> rule(const RuleSettings& settings);

  /// Loading fails if one of a record's "weights" is no longer the file that was hashed.
  void expect(const Json& weights);
  void clear() { loaded_.clear(); }
  [[nodiscard]] at::Device device() const { return device_; }

 private:
  template <class Network>
  std::shared_ptr<const Network> once(const NetworkSettings& settings, at::ScalarType dtype,
                                      const std::function<std::shared_ptr<const Network>()>& load);
  template <class Network, class Config>
  std::shared_ptr<const Network> network(const NetworkSettings& settings, const Config& config,
                                         at::ScalarType dtype);
  std::shared_ptr<const Script> script(const NetworkSettings& settings);

  at::Device device_;
  bool random_;
  std::map<std::string, std::shared_ptr<const void>> loaded_;
  std::map<std::string, std::string> stamps_;
};

/// The same for settings that load as the same network.
std::string network_key(const NetworkSettings& settings);

}  // namespace ballast
