#include "tests/support/support.h"

#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <rapidcheck.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <sstream>

namespace ballast::test {

std::filesystem::path source_path(const std::string& relative) {
  return std::filesystem::path(BALLAST_SOURCE_DIR) / relative;
}

std::filesystem::path golden_path(const std::string& relative) {
  return source_path("tests/data/golden") / relative;
}

bool is_standin(at::Device device) { return device.is_cuda() && !at::Context::hasCUDART(); }

std::vector<at::Device> devices() {
  const at::Device gpu(at::kCUDA, 0);
  TORCH_CHECK((at::hasCUDA() && !is_standin(gpu)) || std::getenv("BALLAST_EXPECT_GPU") == nullptr,
              "BALLAST_EXPECT_GPU is set, but there is no GPU");
  if (at::hasCUDA()) return {at::kCPU, gpu};
  return {at::kCPU};
}

double relative_error(const at::Tensor& result, const at::Tensor& expected) {
  constexpr double kFailed = std::numeric_limits<double>::infinity();
  if (result.sizes() != expected.sizes()) return kFailed;
  const auto wanted = expected.detach().to(at::kCPU, at::kDouble);
  const auto distance = result.detach().to(at::kCPU, at::kDouble).sub(wanted).norm().item<double>();
  if (std::isnan(distance)) return kFailed;
  return distance == 0 ? 0 : distance / wanted.norm().item<double>();
}

at::Tensor pattern(const std::string& name, at::IntArrayRef shape) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char letter : name) hash = (hash ^ letter) * 0x100000001B3;
  auto result = at::empty(shape);
  auto* values = result.data_ptr<float>();
  for (int64_t j = 0, count = result.numel(); j < count; ++j) {
    uint64_t z = hash + static_cast<uint64_t>(j + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    values[j] = static_cast<float>((z ^ (z >> 31)) >> 40) / (1 << 23) - 1;
  }
  return result;
}

int64_t between(int64_t least, int64_t most) {
  return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
}

StateDict formula_weights(const std::string& network) {
  std::ifstream table(golden_path("networks/" + network + ".tsv"));
  std::string name, sizes;
  double offset = 0, amplitude = 0;
  TORCH_CHECK(std::getline(table, name), "no table of tensors for ", network);
  StateDict state;
  while (table >> name >> sizes >> offset >> amplitude) {
    std::vector<int64_t> shape;
    std::istringstream parts(sizes);
    for (std::string size; std::getline(parts, size, 'x');) shape.push_back(std::stoll(size));
    state[name] = pattern(name, shape).mul_(amplitude).add_(offset);
  }
  return state;
}

TemporaryFolder::TemporaryFolder() {
  auto name = (std::filesystem::temp_directory_path() / "ballast-test-XXXXXX").string();
  TORCH_CHECK(mkdtemp(name.data()) != nullptr, "cannot make ", name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_text(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

}  // namespace ballast::test
