#include <ATen/ops/empty.h>

#include <algorithm>

#include "cluster/stop.h"
#include "formats/crop.h"
#include "formats/error.h"
#include "harness/commands/commands.h"
#include "harness/experiment/settings.h"
#include "harness/run/activations.h"
#include "harness/run/display.h"
#include "harness/run/image_set.h"
#include "metrics/statistics.h"
#include "sampler/noise.h"

namespace ballast {
namespace {

/// At most `count` images, evenly spread, so that a set sorted by class keeps every class.
class Spread final : public ImageSource {
 public:
  Spread(ImageSource& all, int64_t count) : all_(all), count_(std::min(count, all.size())) {}
  [[nodiscard]] int64_t size() const override { return count_; }

  std::vector<at::Tensor> read(int64_t first, int64_t count) override {
    carry_on();
    if (count_ == all_.size()) return all_.read(first, count);
    std::vector<at::Tensor> runs;
    for (int64_t i = first; i < first + count; ++i) runs.push_back(all_.read(pick(i), 1)[0]);
    return runs;
  }

  at::Tensor labels() override {
    auto all = all_.labels();
    if (!all.defined()) return all;
    auto kept = all.new_empty(count_);
    for (int64_t i = 0; i < count_; ++i) kept[i] = all[pick(i)];
    return kept;
  }

 private:
  /// A pseudo-random member of the i-th stretch: a fixed stride could fall in step with cyclic classes.
  [[nodiscard]] int64_t pick(int64_t i) const {
    const int64_t begin = i * all_.size() / count_, end = (i + 1) * all_.size() / count_;
    return begin + philox({{0, 0, static_cast<uint32_t>(i), 0}}, 0).w[0] % (end - begin);
  }

  ImageSource& all_;
  int64_t count_;
};

/// The side to crop to: the one asked for, or that of the first image, if a sample of the others agrees.
int64_t side_of(const ImageSet& set, int64_t asked) {
  if (asked > 0) return asked;
  const int64_t side = set.images->read(0, 1)[0].size(1);
  Spread some(*set.images, 256);
  for (int64_t i = 0; i < some.size(); ++i) {
    const auto image = some.read(i, 1)[0];
    if (image.size(1) != side || image.size(2) != side)
      throw InputError("the images of {} are not all squares of one size; give --size", set.path.string());
  }
  return side;
}

/// The images are read twice, for their statistics and to keep them. Decoding once is worth some memory.
std::unique_ptr<ImageSource> held_if_small(std::unique_ptr<ImageSource> crops, int64_t side) {
  constexpr int64_t kMostBytes = 128 << 20, kBlock = 256;
  if (crops->size() * side * side * 3 > kMostBytes) return crops;
  const auto all = at::empty({crops->size(), side, side, 3}, at::kByte);
  for (int64_t first = 0; first < all.size(0); first += kBlock) {
    carry_on();
    const auto block = all.slice(0, first, first + kBlock);
    block.copy_(crops->read(first, block.size(0))[0]);
  }
  crops->check_rest(all.size(0));
  return std::make_unique<ImagesInMemory>(all);
}

}  // namespace

int reference_command(const ReferenceOptions& options) {
  const InputFile source = find_images(options.images, resolve_path(options.images, {}), "");
  const ExtractorSettings settings = options.extractor.find();
  const auto check = [&] {
    require_present({source, settings.weights});
    if (std::filesystem::weakly_canonical(options.output) == std::filesystem::weakly_canonical(source.path)) {
      throw InputError("{} is the input too; name another file", options.output.string());
    }
  };
  return run_job(options.job, check, [&](Job& job) {
    check();
    ImageSet set = open_image_set(source.path);
    if (set.images->size() < 2)
      throw InputError("{} holds {} images, and a reference needs at least 2", source.path.string(),
                       set.images->size());
    for (const auto& note : set.images->notes()) job.say("note: " + note);
    const int64_t side = side_of(set, options.size);
    auto images = center_cropped(std::move(set.images), side);
    const auto labels = Spread(*images, options.keep).labels();
    if (job.world.size() == 1) images = held_if_small(std::move(images), side);
    const auto extractor = load_extractor(settings.kind, settings.weights.path, job.device(), settings.input);
    const Activations activations = extract_activations(job, *images, *extractor);
    if (!job.world.leads()) return;

    Spread kept(*images, options.keep);
    std::map<std::string, at::Tensor> arrays;
    for (const auto& [suffix, features] :
         {std::pair<std::string, at::Tensor>{"", activations.pool}, {"_s", activations.spatial}}) {
      if (!features.defined()) continue;
      const Statistics statistics = statistics_of(features);
      arrays["mu" + suffix] = statistics.mean.cpu();
      arrays["sigma" + suffix] = statistics.covariance.cpu();
    }
    if (labels.defined()) arrays["arr_1"] = labels;
    write_npz(options.output, kept, arrays);
    print(fmt::format("{}: {} images of {}x{}, and the {} statistics of all {}\n", options.output.string(),
                      kept.size(), side, side, extractor->name(), images->size()));
  });
}

}  // namespace ballast
