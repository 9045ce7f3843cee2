#include "harness/commands/commands.h"
#include "harness/run/image_set.h"

namespace ballast {
int export_command(const ExportOptions& options) {
  const auto& [run, output, row] = options;
  const Store store = Store::open(run);
  const ImageSet set = open_row(store, store.record(row));
  if (output.extension() != ".npz" && output.extension() != ".NPZ") {
    require_empty_folder(output, ".npz");
    write_pngs(output, *set.images);
    return kDone;
  }
  std::map<std::string, at::Tensor> extra;
  if (const auto labels = set.images->labels(); labels.defined()) extra["arr_1"] = labels;
  write_npz(output, *set.images, extra);
  return kDone;
}

}  // namespace ballast
