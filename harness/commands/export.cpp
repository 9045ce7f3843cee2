#include "formats/error.h"
#include "formats/png.h"
#include "harness/commands/commands.h"
#include "harness/run/image_set.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

void write_folder(const fs::path& folder, ImageSource& images) {
  const auto name_of = [digits = std::max<size_t>(std::to_string(images.size() - 1).size(), 6)](
                           int64_t index) { return fmt::format("{:0{}}.png", index, digits); };
  // Pictures left from a larger export would be scored together with these.
  if (fs::exists(folder) && (!fs::is_directory(folder) || !fs::is_empty(folder))) {
    throw InputError("{} is not an empty folder; name a new one, or a file that ends in .npz",
                     folder.string());
  }
  fs::create_directories(folder);
  constexpr int64_t kBlock = 64;
  for (int64_t index = 0; index < images.size();) {
    for (const auto& run : images.read(index, std::min(kBlock, images.size() - index))) {
      for (const auto& image : run.unbind()) write_png(folder / name_of(index++), image);
    }
  }
}

}  // namespace

int export_command(const ExportOptions& options) {
  const auto& [run, output, row] = options;
  const Store store = Store::open(run);
  const ImageSet set = open_row(store, store.record(row));
  if (output.extension() != ".npz" && output.extension() != ".NPZ") {
    write_folder(output, *set.images);
    return kDone;
  }
  std::map<std::string, at::Tensor> extra;
  if (const auto labels = set.images->labels(); labels.defined()) extra["arr_1"] = labels;
  fs::create_directories(fs::absolute(output).parent_path());
  write_npz(output, *set.images, extra);
  return kDone;
}

}  // namespace ballast
