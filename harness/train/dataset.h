#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "formats/image_source.h"
#include "harness/common/json.h"
#include "harness/train/recipe.h"

namespace ballast {

/// Images that are read one at a time, from any thread, with their classes if the recipe's network takes any.
class Dataset {
 public:
  /// Classes that have names are numbered as in `training`, if that is given, and otherwise in their order.
  Dataset(std::filesystem::path path, const Recipe& recipe, const Dataset* training = nullptr);

  [[nodiscard]] int64_t size() const { return source_->size(); }
  /// uint8 [H, W, C], as it is stored.
  [[nodiscard]] at::Tensor image(int64_t index) const;
  [[nodiscard]] int64_t label(int64_t index) const { return labels_.empty() ? 0 : labels_[index]; }
  [[nodiscard]] int64_t classes() const { return classes_; }
  [[nodiscard]] std::vector<std::string> notes() const { return source_->notes(); }

  /// Its path, size and classes.
  [[nodiscard]] Json describe() const;
  /// Of the images and labels. It reads everything once, and refuses a file that fails its checksum.
  [[nodiscard]] std::string digest() const;

 private:
  void read_labels(ClassRule rule, const Dataset* training);
  void hold_in_memory();

  std::filesystem::path path_;
  std::unique_ptr<ImageSource> source_;
  at::Tensor held_;  ///< All the images, where the source has no random access.
  std::vector<int64_t> labels_;
  std::vector<std::string> class_names_;
  int64_t classes_ = 0;
};

}  // namespace ballast
