#include "harness/train/dataset.h"

#include <algorithm>
#include <set>

#include "cluster/stop.h"
#include "formats/digest.h"
#include "formats/limits.h"
#include "formats/listing.h"
#include "harness/common/ticker.h"

namespace ballast {

Dataset::Dataset(std::filesystem::path path, const Recipe& recipe, const Dataset* training)
    : path_(std::move(path)) {
  // Listing a large folder may take longer than the watchdog allows.
  const auto opening = every(1, pulse);
  source_ = open_images(path_);
  naming(path_, [&] {
    if (size() == 0) throw InputError("it holds statistics, but no images");
    if (recipe.classes() == 0) return;
    read_labels(recipe.class_rule, training);
    if (classes_ > recipe.classes()) {
      throw InputError("it has {} classes, but the network has room for {}; give {}={}", classes_,
                       recipe.classes(), recipe.is_denoiser() ? "denoiser.labels" : "guide.classes",
                       classes_ + (recipe.label_dropout > 0 ? 1 : 0));
    }
    if (classes_ < 2 && !recipe.is_denoiser() && training == nullptr)
      throw InputError("it has one class, and a classifier needs two or more");
  });
  if (!source_->has_random_access()) hold_in_memory();
}

void Dataset::read_labels(ClassRule rule, const Dataset* training) {
  const auto names = classes_of_files(source_->file_names(), rule);
  if (const auto stored = source_->labels(); stored.defined()) {
    labels_.assign(stored.const_data_ptr<int64_t>(), stored.const_data_ptr<int64_t>() + size());
  } else if (names.empty()) {
    throw InputError(
        "it has no labels, and this network needs them. An npz keeps them as arr_1, and "
        "NAME-images-idx3-ubyte in "
        "NAME-labels-idx1-ubyte");
  } else {
    const std::set distinct(names.begin(), names.end());
    class_names_ = training && !training->class_names_.empty()
                       ? training->class_names_
                       : std::vector(distinct.begin(), distinct.end());
    for (const auto& name : names) {
      const auto found = std::ranges::lower_bound(class_names_, name);
      if (found == class_names_.end() || *found != name)
        throw InputError("the class '{}' is not among those trained on: {}", printable(name),
                         listing(class_names_));
      labels_.push_back(found - class_names_.begin());
    }
  }
  const auto [least, most] = std::ranges::minmax(labels_);
  if (least < 0 || most > limits::kElements)
    throw InputError("it has a label of {}; classes count from 0", least < 0 ? least : most);
  classes_ = most + 1;
}

void Dataset::hold_in_memory() {
  if (image(0).numel() * size() > limits::kWholeArrayBytes) {
    throw InputError(
        "{}: too large to unpack into memory; save it uncompressed and in C order, and it is streamed",
        path_.string());
  }
  held_ = source_->read(0, size()).at(0);
}

at::Tensor Dataset::image(int64_t index) const {
  return held_.defined() ? held_[index] : source_->read(index, 1).at(0)[0];
}

Json Dataset::describe() const {
  Json json{{"path", path_.string()}, {"images", size()}, {"classes", classes_}};
  if (!class_names_.empty()) json["class_names"] = class_names_;
  return json;
}

std::string Dataset::digest() const {
  const auto hashing = every(1, pulse);
  if (!held_.defined()) source_->check_rest(0);
  const std::string_view labels(reinterpret_cast<const char*>(labels_.data()),
                                labels_.size() * sizeof(int64_t));
  return sha256(digest_of_images(path_) + sha256(labels));
}

}  // namespace ballast
