#pragma once

#include <map>
#include <memory>
#include <string>

#include "harness/experiment/experiment.h"
#include "harness/run/guide_images.h"
#include "harness/run/network_cache.h"
#include "sampler/guided_diffusion.h"

namespace ballast {

/// Puts rows' methods together. Rows share their networks, and their graphs where they can.
class Models {
 public:
  /// `random` is as for `NetworkCache`.
  explicit Models(at::Device device, bool random = false) : networks(device, random) {}

  NetworkCache networks;
  GuideImages images;

  /// Each also configures the arithmetic for the row.
  Probes probes(const RowSettings& row, at::ScalarType dtype);
  GuidedDiffusion method(const RowSettings& row, at::ScalarType dtype);
  /// With the tensors that the row's guides need.
  Batch conditioned(const RowSettings& row, Batch batch, at::ScalarType dtype);

  /// Frees the device.
  void unload();

 private:
  Denoiser denoiser(const RowSettings& row, at::ScalarType dtype);
  Guide guide(const RowSettings& row, at::ScalarType dtype);
  ImageMap degradation(const GuideSettings& guide, const RowSettings& row);

  std::map<std::string, Probes> probes_;
};

/// All that a row's probes depend on.
std::string probe_key(const RowSettings& row, at::ScalarType dtype);

/// uint8 [N, H, W, C]: rounded if a decoder made them, as DiT's are, and else truncated, as ADM's are.
at::Tensor to_bytes(const RowSettings& row, const at::Tensor& images);

}  // namespace ballast
