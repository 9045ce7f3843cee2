#include "metrics/extractors/judge.h"

#include <ATen/TensorOperators.h>

#include "formats/error.h"
#include "formats/luma.h"
#include "metrics/extractors/batched.h"
#include "networks/adm.h"
#include "networks/resize.h"

namespace ballast {
namespace {

constexpr int64_t kJudgeSpatialChannels = 2, kJudgeCpuBatch = 32, kJudgeGpuBatch = 1024;

class Judge final : public BatchedExtractor {
 public:
  Judge(const AdmConfig& config, const StateDict& state, at::Device device)
      : BatchedExtractor(device, device.is_cpu() ? kJudgeCpuBatch : kJudgeGpuBatch),
        side_(config.image_size),
        classes_(config.outputs),
        classifier_(config, Weights(state, {.device = device})) {}

  [[nodiscard]] std::string name() const override { return "fashion"; }
  [[nodiscard]] int64_t judged_classes() const override { return classes_; }

 private:
  [[nodiscard]] Activations forward(const at::Tensor& images) const override {
    auto grey = (images.size(1) == 3 ? luma(images, 1) : images).to(at::kFloat);
    if (grey.size(2) != side_ || grey.size(3) != side_) {
      grey = resized(grey, side_, side_, Kernel::kBilinear);
    }
    const auto [map, logits] = classifier_(grey / 127.5 - 1, grey.new_zeros({grey.size(0)}));
    return {map.mean({1, 2}), map.slice(3, 0, kJudgeSpatialChannels).flatten(1), logits};
  }

  int64_t side_, classes_;
  Classifier classifier_;
};

}  // namespace

std::unique_ptr<Extractor> load_judge(const std::filesystem::path& weights, at::Device device) {
  const auto& config = classifier_presets().at("fashion_judge");
  const auto state = read_checkpoint(weights);
  if (const auto misfit = describe_misfit(state, layout_of<Classifier>(config)); !misfit.empty()) {
    throw InputError("{} does not hold the Fashion judge:{}", weights.string(), misfit);
  }
  return std::make_unique<Judge>(config, state, device);
}

}  // namespace ballast
