// Ballast's side of beside_peers.py and check_dinov2.py. It prints one JSON object.

#include <ATen/ops/cat.h>
#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <malloc.h>
#include <nlohmann/json.hpp>

#include <chrono>
#include <limits>

#include "formats/arrays.h"
#include "formats/atomic_file.h"
#include "formats/image_source.h"
#include "metrics/extractors/inception.h"
#include "metrics/score.h"
#include "networks/weights.h"

namespace ballast {
namespace {

using nlohmann::json;

constexpr int64_t kImagesPerRead = 512;

struct Arguments {
  std::string device = "cpu", reference, samples, extractor, weights, images, out;
  int repeats = 1;
  int64_t block = 0, batch = 0;
  bool adm = false, half = false;
};

/// The best time of `work`, which must end with its result on the CPU.
double best_seconds(int repeats, const std::function<void()>& work) {
  double best = std::numeric_limits<double>::infinity();
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    work();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

Population read_population(const std::string& path, at::Device device) {
  const auto arrays = read_npz(path, {"pool", "spatial"});
  return {{arrays.at("pool").to(device), arrays.at("spatial").to(device)}};
}

/// The time includes the reference's share of the work, KID, density, coverage and all intervals.
json score(const Arguments& given) {
  const at::Device device(given.device);
  const auto reference = read_population(given.reference, device),
             samples = read_population(given.samples, device);
  json result;
  result["seconds"] = best_seconds(given.repeats, [&] {
    const Scorer scorer(reference, given.adm ? Protocol::kAdm : Protocol::kExact, {}, {.block = given.block});
    for (const auto& estimate : scorer.score(samples).estimates) result[estimate.metric] = estimate.value;
  });
  return result;
}

/// The time includes reading the images. Each kind of features goes to a file in `out`, as bare float32.
json extract(const Arguments& given) {
  const at::Device device(given.device);
  const InceptionOptions options{.type = given.half ? at::kHalf : at::kFloat,

                                 .batch = given.batch};
  const auto extractor = given.extractor == "inception"
                             ? make_inception(read_checkpoint(given.weights), given.weights, device, options)
                             : load_extractor(given.extractor, given.weights, device);
  std::map<std::string, at::Tensor> features;
  const double seconds = best_seconds(given.repeats, [&] {
    const auto source = open_images(given.images);
    std::map<std::string, std::vector<at::Tensor>> parts;
    for (int64_t first = 0; first < source->size(); first += kImagesPerRead) {
      for (const auto& run : source->read(first, std::min(kImagesPerRead, source->size() - first))) {
        const auto [pool, spatial, logits] = extractor->extract(run);
        for (const auto& [kind, values] :
             {std::pair{"pool", pool}, {"spatial", spatial}, {"logits", logits}}) {
          if (values.defined()) parts[kind].push_back(values);
        }
      }
    }
    for (const auto& [kind, values] : parts) features[kind] = at::cat(values).cpu();
  });
  for (const auto& [kind, values] : features) {
    write_file(given.out + "/" + kind, {static_cast<const char*>(values.const_data_ptr()), values.nbytes()});
  }
  return {{"name", extractor->name()}, {"seconds", seconds}};
}

}  // namespace
}  // namespace ballast

int main(int argc, char** argv) try {
  ballast::Arguments given;
  CLI::App app("Times scoring or feature extraction");
  app.require_subcommand(1)->fallthrough();
  app.add_option("--device", given.device);
  app.add_option("--repeats", given.repeats)->check(CLI::PositiveNumber);

  auto* score = app.add_subcommand("score", "From npz files with `pool` and `spatial` to the metrics");
  score->add_option("reference", given.reference)->required();
  score->add_option("samples", given.samples)->required();
  score->add_option("--block", given.block);
  score->add_flag("--adm", given.adm);

  auto* extract = app.add_subcommand("extract", "From images to features; the options are Inception's");
  extract->add_option("extractor", given.extractor)->required();
  extract->add_option("weights", given.weights)->required();
  extract->add_option("images", given.images)->required();
  extract->add_option("out", given.out)->required();
  extract->add_option("--batch", given.batch);
  extract->add_flag("--half", given.half);

  CLI11_PARSE(app, argc, argv);

  // As in a rank of `ballast`: freed memory is kept, and the kernels are repeatable ones.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  ballast::configure_arithmetic(/*deterministic=*/true);
  fmt::print("{}\n", (score->parsed() ? ballast::score(given) : ballast::extract(given)).dump());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
