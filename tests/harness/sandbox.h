#pragma once

#include <gmock/gmock.h>

#include <string>

#include "harness/common/json.h"
#include "networks/layout.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace ballast::test {

using testing::HasSubstr;
using testing::Not;

MATCHER_P(Exits, status, "") { return arg.status == status; }
MATCHER_P2(Fails, status, text, "") {
  return arg.status == status && arg.err.find(text) != std::string::npos;
}

inline const Words kSmall{"run", "small.yaml", "--out", "run"};

/// A folder with a very small Fashion experiment, small.yaml, in which the real program runs: on one GPU
/// where there is any. With BALLAST_TEST_STANDIN set, the stand-in is that GPU.
class Sandbox : public testing::Test {
 protected:
  Sandbox();

  /// Lets the program see this many GPUs, or as many as there are. 0 is for tests of the CPU itself.
  void show_gpus(int count);
  /// Runs the stand-in from now on, if this build has one.
  void use_standin();
  [[nodiscard]] bool on_standin() const;
  [[nodiscard]] bool on_gpu() const { return gpus > 0; }

  [[nodiscard]] Words command(const Words& arguments, const Words& launcher = {}) const;
  Finished ballast(const Words& arguments) const { return Process(command(arguments)).wait(); }
  /// Parses what a command that must succeed prints.
  Json json(const Words& arguments) const;

  /// A row's exported npz, which is the same bytes for the same images.
  std::string exported(const std::string& run, const std::string& row) const;
  /// How many samples the run holds.
  [[nodiscard]] int64_t stored(const std::string& run) const;
  /// The files below `relative` whose path holds `part`.
  [[nodiscard]] std::vector<std::filesystem::path> files(const std::string& relative,
                                                         const std::string& part) const;

  /// Writes Fashion reference images [first, first + count) as an npz, with their labels.
  void write_fashion(const std::string& name, int64_t first, int64_t count) const;
  /// Writes formula weights that fit `layout`, once.
  static void put_weights(const std::filesystem::path& path, const Layout& layout);
  /// Saves a TorchScript module with this forward method.
  void script(const std::string& name, const std::string& source) const;
  /// A row's images, as float32 [N, H, W, C].
  [[nodiscard]] at::Tensor images_of(const std::string& run, const std::string& row) const;
  static void flip_byte(const std::filesystem::path& path, size_t offset);

  std::string program;
  int gpus = 0;
  TemporaryFolder folder;
  Words environment{"OMP_NUM_THREADS=1", "BALLAST_CACHE=" + (folder / "cache").string(),
                    "XDG_CONFIG_HOME=" + folder.path().string(), "TORCH_HOME=" + (folder / "torch").string(),
                    "HF_HUB_CACHE=" + (folder / "hub").string(),
                    // Where a killed job's MPI leaves its files.
                    "TMPDIR=" + folder.path().string(),
                    "OMPI_MCA_btl_sm_backing_directory=" + folder.path().string()};
};

/// The images of a uint8 [N, H, W, C] tensor.
void write_images(const std::filesystem::path& path, const at::Tensor& images, const StateDict& extra = {});

}  // namespace ballast::test
