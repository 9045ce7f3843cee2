#include "harness/run/activations.h"

#include <ATen/Parallel.h>
#include <ATen/ops/arange.h>

#include <atomic>
#include <future>
#include <optional>

#include "cluster/stop.h"
#include "harness/run/progress.h"
#include "harness/store/series.h"

namespace ballast {
namespace {

const std::map<std::string, at::Tensor Activations::*> kKinds{
    {"pool", &Activations::pool}, {"spatial", &Activations::spatial}, {"logits", &Activations::logits}};

}  // namespace

Arrays to_arrays(const Activations& activations) {
  Arrays arrays;
  for (const auto& [name, kind] : kKinds) {
    if ((activations.*kind).defined()) arrays[name] = (activations.*kind).cpu();
  }
  return arrays;
}

Activations gather_activations(Job& job, const Arrays& own) {
  Activations all;
  for (const auto& [name, kind] : kKinds)
    all.*kind = job.collectives.gather(own.contains(name) ? own.at(name) : at::Tensor());
  return all;
}

Activations load_activations(Job& job, const std::filesystem::path& folder, int64_t count) {
  const auto [first, end] = job.part_of(count, 1);
  return gather_activations(job, first < end ? Series(folder).read(first, end - first) : Arrays{});
}

Activations extract_activations(Job& job, ImageSource& images, const Extractor& extractor) {
  const int64_t block = job.device().is_cuda() ? 256 : 64;
  const auto part = job.part_of(images.size(), block);
  const int64_t first = part.first, count = part.second - part.first;
  std::atomic<int64_t> done = 0;
  std::optional<Progress> progress;
  if (job.world.leads()) {
    progress.emplace("extracting", "images", [&, total = images.size()] {
      return Progress::Count{count > 0 ? done * total / count : 0, total};
    });
  }
  // On a CPU the extractor has every core already, so decoding waits its turn.
  const auto read_from = [&](int64_t offset) {
    return std::async(job.device().is_cuda() ? std::launch::async : std::launch::deferred, [&, offset] {
      at::init_num_threads();
      return images.read(first + offset, std::min(block, count - offset));
    });
  };
  Arrays own;
  std::future<std::vector<at::Tensor>> next;
  if (count > 0) next = read_from(0);
  while (done < count) {
    const auto runs = next.get();
    if (done + block < count) next = read_from(done + block);
    for (const auto& run : runs) {
      carry_on();
      const Activations extracted = extractor.extract(run);
      for (const auto& [name, kind] : kKinds) {
        const at::Tensor& values = extracted.*kind;
        if (!values.defined()) continue;
        if (!own.contains(name)) own[name] = values.new_empty({count, values.size(1)});
        own[name].narrow(0, done, run.size(0)).copy_(values);
      }
      done += run.size(0);
    }
  }
  progress.reset();
  // The other ranks start in the middle, so only this one can verify a whole npz.
  if (job.world.leads()) images.check_rest(count);
  return gather_activations(job, own);
}

void save_activations(const std::filesystem::path& folder, const Activations& activations,
                      const std::string& origin) {
  Arrays arrays = to_arrays(activations);
  arrays["index"] = at::arange(activations.pool.size(0), at::kLong);
  std::filesystem::remove_all(folder);
  write_shard(folder, arrays, origin);
}

}  // namespace ballast
