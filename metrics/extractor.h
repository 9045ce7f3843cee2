#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "networks/script.h"

namespace ballast {

/// What an extractor sees in N images, each float32 [N, width]. `spatial` and `logits` may be undefined.
struct Activations {
  at::Tensor pool, spatial, logits;
};

class Extractor {
 public:
  virtual ~Extractor() = default;

  /// `images` is uint8 [N, H, W, C] on any device, with C of 1 or 3. The result is on the extractor's device.
  [[nodiscard]] virtual Activations extract(const at::Tensor& images) const = 0;

  /// The name that results carry, such as "inception".
  [[nodiscard]] virtual std::string name() const = 0;

  /// How many classes the logits tell apart in the labels' own numbering; 0 if they cannot judge accuracy.
  [[nodiscard]] virtual int64_t judged_classes() const { return 0; }
};

/// `name` is inception, fashion, dinov2 or script. Only the last reads `input`.
std::unique_ptr<Extractor> load_extractor(const std::string& name, const std::filesystem::path& weights,
                                          at::Device device, const ScriptInput& input = {});

}  // namespace ballast
