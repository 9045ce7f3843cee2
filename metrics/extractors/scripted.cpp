#include "metrics/extractors/scripted.h"

#include <ATen/TensorOperators.h>

#include "metrics/extractors/batched.h"

namespace ballast {
namespace {

class Scripted final : public BatchedExtractor {
 public:
  Scripted(const std::filesystem::path& path, ScriptInput input, at::Device device)
      : BatchedExtractor(device, device.is_cpu() ? 16 : 128),
        script_(path, device),
        input_(std::move(input)) {}

  [[nodiscard]] std::string name() const override { return "script"; }

 private:
  [[nodiscard]] Activations forward(const at::Tensor& images) const override {
    auto outputs = script_({prepare_input(images / 127.5 - 1, input_)});
    for (auto& output : outputs)
      output =
          script_.shaped(output.dim() > 2 ? output.flatten(1) : output, {images.size(0), -1}, "features");
    return {outputs[0], outputs.size() > 2 ? outputs[1] : at::Tensor(),
            outputs.size() > 1 ? outputs.back() : at::Tensor()};
  }

  Script script_;
  ScriptInput input_;
};

}  // namespace

std::unique_ptr<Extractor> load_scripted(const std::filesystem::path& path, const ScriptInput& input,
                                         at::Device device) {
  return std::make_unique<Scripted>(path, input, device);
}

}  // namespace ballast
