// Users' own models, as TorchScript files.
#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace ballast {

class Script {
 public:
  using Argument = std::variant<at::Tensor, int64_t, std::vector<at::Tensor>, std::map<std::string, double>>;

  /// In evaluation mode, with frozen parameters, on `device` wherever it was saved. Any other kind of file is
  /// an `InputError`.
  Script(std::filesystem::path path, at::Device device);

  /// Calls `forward` with as many of `arguments` as it requires, and at least `needed`. Returns the tensors
  /// of its result in order, out of any tuples, lists and dicts; there is at least one. A failure is an
  /// `InputError`.
  std::vector<at::Tensor> operator()(const std::vector<Argument>& arguments, size_t needed = 1) const;

  /// `result` in float32. It is an `InputError` that names `what` unless it has this shape; -1 fits any size.
  [[nodiscard]] at::Tensor shaped(const at::Tensor& result, at::IntArrayRef shape, const char* what) const;

 private:
  struct Loaded;
  std::filesystem::path path_;
  std::shared_ptr<Loaded> loaded_;
};

/// The images that a user's model expects.
struct ScriptInput {
  int64_t size = 0;  ///< 0: as they are.
  std::vector<double> mean{0.5},
      deviation{0.5};  ///< Of values in [0, 1]. Three of them make grey images RGB.
};

/// Resizes float32 [N, C, H, W] images in [-1, 1], and normalises them. Differentiable.
at::Tensor prepare_input(const at::Tensor& images, const ScriptInput& input);

}  // namespace ballast
