#include "tests/harness/sandbox.h"

#include <fmt/ranges.h>
#include <torch/csrc/jit/api/module.h>

#include <sstream>

#include "cluster/gpu.h"
#include "formats/arrays.h"
#include "formats/checkpoint_writer.h"
#include "formats/image_source.h"
#include "harness/store/series.h"
#include "harness/store/store.h"

namespace ballast::test {

void write_images(const std::filesystem::path& path, const at::Tensor& images, const StateDict& extra) {
  ImagesInMemory source(images);
  write_npz(path, source, extra);
}

Sandbox::Sandbox() : program(BALLAST_PROGRAM) {
  if (std::getenv("BALLAST_TEST_STANDIN") != nullptr) use_standin();
  show_gpus(1);
  write_fashion("reference.npz", 0, 70);
  put(folder / "small.yaml", read_text(source_path("tests/data/small.yaml")));
}

void Sandbox::use_standin() {
#ifdef BALLAST_STANDIN_PROGRAM
  program = BALLAST_STANDIN_PROGRAM;
#endif
}

bool Sandbox::on_standin() const { return program != BALLAST_PROGRAM; }

void Sandbox::show_gpus(int count) {
  gpus = std::min(count, on_standin() ? 2 : devices().size() > 1 ? visible_gpus() : 0);
  const char* allowed = on_standin() ? nullptr : std::getenv("CUDA_VISIBLE_DEVICES");
  std::istringstream list(allowed ? allowed : "0,1");
  Words shown(gpus);
  for (auto& entry : shown) std::getline(list, entry, ',');
  environment.push_back(fmt::format("CUDA_VISIBLE_DEVICES={}", fmt::join(shown, ",")));
}

void Sandbox::put_weights(const std::filesystem::path& path, const Layout& layout) {
  if (std::filesystem::exists(path)) return;
  StateDict state;
  for (const auto& [name, shape] : layout) {
    const auto values = pattern(name, shape);
    state[name] = shape.size() > 1 ? values.div(std::sqrt(values[0].numel()))
                                   : values.mul(0.1).add(name.ends_with("weight") ? 1 : 0);
  }
  write_checkpoint(path, state);
}

void Sandbox::script(const std::string& name, const std::string& source) const {
  torch::jit::Module module("Own");
  module.define(source);
  module.save(folder / name);
}

at::Tensor Sandbox::images_of(const std::string& run, const std::string& row) const {
  const Store store(folder / run);
  const Json record = store.record(row);
  return Series(store.images(record.at("id"))).read(0, record.at("samples")).at("images").to(at::kFloat);
}

void Sandbox::write_fashion(const std::string& name, int64_t first, int64_t count) const {
  static const auto all = read_npz(source_path("experiments/fashion/reference.npz"), {"arr_0", "arr_1"});
  write_images(folder / name, all.at("arr_0").narrow(0, first, count),
               {{"arr_1", all.at("arr_1").narrow(0, first, count)}});
}

Words Sandbox::command(const Words& arguments, const Words& launcher) const {
  return Words{"-C", folder.path()} + environment + launcher + Words{program} + arguments;
}

Json Sandbox::json(const Words& arguments) const {
  const Finished finished = ballast(arguments + Words{"--json"});
  TORCH_CHECK(finished.status == 0, finished);
  return Json::parse(finished.out);
}

std::string Sandbox::exported(const std::string& run, const std::string& row) const {
  const Finished finished = ballast({"export", run, "--only", row, "-o", "exported.npz"});
  TORCH_CHECK(finished.status == 0, finished);
  return read_text(folder / "exported.npz");
}

int64_t Sandbox::stored(const std::string& run) const {
  const Store store(folder / run);
  int64_t count = 0;
  for (const Json& record : store.records())
    count += Series(store.images(record["id"])).count_below(record["samples"]);
  return count;
}

std::vector<std::filesystem::path> Sandbox::files(const std::string& relative,
                                                  const std::string& part) const {
  std::vector<std::filesystem::path> found;
  std::error_code changing;
  for (std::filesystem::recursive_directory_iterator entry(folder / relative, changing), end; entry != end;
       entry.increment(changing)) {
    if (entry->is_regular_file(changing) &&
        entry->path().string().find(part, folder.path().string().size()) != std::string::npos)
      found.push_back(entry->path());
  }
  std::ranges::sort(found);
  return found;
}

void Sandbox::flip_byte(const std::filesystem::path& path, size_t offset) {
  std::string bytes = read_text(path);
  bytes.at(offset) ^= 0x10;
  put(path, bytes);
}

}  // namespace ballast::test
