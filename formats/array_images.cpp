#include "formats/array_images.h"

#include <algorithm>
#include <mutex>
#include <optional>

#include "formats/element_type.h"
#include "formats/idx.h"
#include "formats/image_codec.h"
#include "formats/listing.h"
#include "formats/pixel_values.h"

namespace ballast {
namespace {

enum class Layout { kNone, kNhwc, kNchw, kNhw };

constexpr std::string_view kLayouts =
    "images are [N, H, W, C] or [N, C, H, W] with C of 1 or 3, or [N, H, W]";

Layout layout_of(const NpyHeader& header) {
  const auto& shape = header.shape;
  const auto is_channels = [](int64_t size) { return size == 1 || size == 3; };
  if (header.type == c10::ScalarType::Undefined) return Layout::kNone;
  // [H, W, 3] is one picture, not a set of pictures that are 3 pixels wide.
  if (shape.size() == 3) return is_channels(shape[2]) ? Layout::kNone : Layout::kNhw;
  if (shape.size() != 4) return Layout::kNone;
  if (is_channels(shape[3])) return Layout::kNhwc;
  if (is_channels(shape[1])) return Layout::kNchw;
  // Four channels of bytes are RGBA; four of floats are more likely latents.
  return shape[3] == 4 && header.type == at::kByte ? Layout::kNhwc : Layout::kNone;
}

class ArrayImages final : public ImageSource {
 public:
  /// `key` is the array's name within an npz file.
  ArrayImages(const std::filesystem::path& path, const std::string& key, NpyArray array, at::Tensor labels,
              bool deflated = false)
      : name_(key.empty() ? path.string() : fmt::format("{}: {}", path.string(), printable(key))),
        array_(std::move(array)),
        layout_(layout_of(array_.header())),
        labels_(std::move(labels)),
        in_zip_(!key.empty()),
        deflated_(deflated) {
    const auto& header = array_.header();
    if (header.shape[0] == 0) throw InputError("{} holds 0 images", header.describe());
    const size_t height_axis = layout_ == Layout::kNchw ? 2 : 1;
    check_image_size(header.shape[height_axis], header.shape[height_axis + 1]);
    values_ = PixelValues::of(array_);

    if (!key.empty() && key != "arr_0") notes_.push_back(fmt::format("read the array '{}'", printable(key)));
    if (layout_ == Layout::kNchw) notes_.push_back(fmt::format("read {} as N, C, H, W", header.describe()));
    if (layout_ == Layout::kNhwc && header.shape[3] == 4) notes_.emplace_back("dropped the alpha channel");
    if (header.type != at::kByte) {
      notes_.push_back(
          fmt::format("read {} as pixels in [{}, {}]", header.describe(), values_.black, values_.white));
    }
  }

  [[nodiscard]] int64_t size() const override { return array_.header().shape[0]; }
  at::Tensor labels() override { return labels_; }
  [[nodiscard]] std::vector<std::string> notes() const override { return notes_; }
  [[nodiscard]] bool has_random_access() const override {
    return !deflated_ && !array_.header().fortran_order;
  }

  std::vector<at::Tensor> read(int64_t first, int64_t count) override {
    check_range(first, count);
    if (count == 0) return {};
    auto images = values_.to_bytes(naming(name_, [&] { return read_rows(first, count); }));
    if (layout_ == Layout::kNhw) images = images.unsqueeze(3);
    if (layout_ == Layout::kNchw) images = images.permute({0, 2, 3, 1});
    return {images.slice(3, 0, 3).contiguous()};
  }

  void check_rest(int64_t first) override {
    const int64_t step = std::max<int64_t>((1 << 24) * size() / count_elements(array_.header().shape), 1);
    for (; in_zip_ && first < size(); first += step) {
      naming(name_, [&] { return read_rows(first, std::min(step, size() - first)); });
    }
  }

 private:
  /// In Fortran order any read is a pass over the whole array, so one pass serves many reads.
  at::Tensor read_rows(int64_t first, int64_t count) {
    const std::scoped_lock lock(turn_);
    const auto& header = array_.header();
    if (!header.fortran_order) return array_.read_rows(first, count);
    if (!window_.defined() || first < window_first_ || first + count > window_first_ + window_.size(0)) {
      constexpr int64_t kWindowBytes = 1 << 28;
      const auto image_bytes = count_elements(header.shape) / size() * element_bytes(header.type);
      window_.reset();
      window_ = array_.read_rows(first, std::clamp(kWindowBytes / image_bytes, count, size() - first));
      window_first_ = first;
    }
    return window_.narrow(0, first - window_first_, count).clone();
  }

  std::string name_;
  NpyArray array_;
  Layout layout_;
  PixelValues values_;
  at::Tensor labels_;
  bool in_zip_, deflated_;
  std::mutex turn_;
  std::vector<std::string> notes_;
  at::Tensor window_;
  int64_t window_first_ = 0;
};

class NoImages final : public ImageSource {
 public:
  [[nodiscard]] int64_t size() const override { return 0; }
  std::vector<at::Tensor> read(int64_t first, int64_t count) override {
    check_range(first, count);
    return {};
  }
};

using Arrays = std::map<std::string, NpyArray>;

std::string describe(const Arrays& arrays) {
  std::vector<std::string> lines;
  for (const auto& [name, array] : arrays)
    lines.push_back(fmt::format("{} ({})", name, array.header().describe()));
  return listing(lines);
}

/// The name of the array of images; none in a file of statistics alone.
std::optional<std::string> choose_images(const Arrays& arrays) {
  const bool has_statistics = arrays.contains("mu") && arrays.contains("sigma");
  std::vector<std::string> candidates;
  for (const auto& [name, array] : arrays) {
    if (layout_of(array.header()) == Layout::kNone || (has_statistics && array.header().shape[0] == 0))
      continue;
    if (name == "arr_0") return name;
    candidates.push_back(name);
  }
  if (candidates.size() == 1) return candidates.front();
  if (!candidates.empty()) {
    throw InputError("several arrays could be the images; name the right one arr_0. It holds {}",
                     describe(arrays));
  }
  if (has_statistics) return std::nullopt;
  throw InputError("neither images nor mu and sigma; {}. It holds {}", kLayouts, describe(arrays));
}

/// Undefined unless `array` is a column of `count` integers.
at::Tensor as_labels(NpyArray& array, int64_t count) {
  const auto& shape = array.header().shape;
  const bool is_column = shape == std::vector{count} || shape == std::vector<int64_t>{count, 1};
  if (!is_column || !at::isIntegralType(array.header().type, false)) return {};
  return array.read_all().to(at::kLong).view({count});
}

/// Only by name: any other column of integers could as well be seeds or indices.
at::Tensor find_labels(Arrays& arrays, int64_t count) {
  for (const std::string name : {"arr_1", "labels", "label", "label_arr", "classes", "targets", "y"}) {
    if (!arrays.contains(name)) continue;
    if (auto labels = naming(name, [&] { return as_labels(arrays.at(name), count); }); labels.defined())
      return labels;
  }
  return {};
}

NpyArray checked_images(NpyArray array) {
  if (layout_of(array.header()) == Layout::kNone) {
    throw InputError("it holds {}; {}", array.header().describe(), kLayouts);
  }
  return array;
}

at::Tensor read_idx_labels(const std::filesystem::path& path, int64_t count) {
  auto array = open_idx(path);
  auto labels = as_labels(array, count);
  if (!labels.defined()) throw InputError("it holds {}, not {} labels", array.header().describe(), count);
  return labels;
}

}  // namespace

std::unique_ptr<ImageSource> open_npy_images(const std::filesystem::path& path) {
  return std::make_unique<ArrayImages>(path, "", checked_images(NpyArray(open_file(path))), at::Tensor());
}

std::unique_ptr<ImageSource> open_idx_images(const std::filesystem::path& path) {
  auto images = checked_images(open_idx(path));
  at::Tensor labels;
  if (const auto file = find_idx_labels(path))
    labels = naming(*file, [&] { return read_idx_labels(*file, images.header().shape[0]); });
  return std::make_unique<ArrayImages>(path, "", std::move(images), std::move(labels));
}

std::unique_ptr<ImageSource> open_npz_images(const std::filesystem::path& path, const ZipArchive& archive) {
  const auto members = npz_members(archive);
  if (members.size() > limits::kNpzArrays) {
    throw InputError("{} arrays, over the limit of {}; save the images as one", members.size(),
                     limits::kNpzArrays);
  }
  Arrays arrays;
  for (const auto& member : members) {
    naming(printable(member.first), [&] { arrays.emplace(member.first, archive.open(member.second)); });
  }
  const auto key = choose_images(arrays);
  if (!key) return std::make_unique<NoImages>();
  auto labels = find_labels(arrays, arrays.at(*key).header().shape[0]);
  return naming(printable(*key), [&] {
    return std::make_unique<ArrayImages>(path, *key, std::move(arrays.at(*key)), std::move(labels),
                                         !members.at(*key).stored);
  });
}

}  // namespace ballast
