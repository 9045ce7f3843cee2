#include <algorithm>
#include <deque>

#include "formats/element_type.h"
#include "formats/image_source.h"
#include "formats/npy_header.h"
#include "formats/zip_writer.h"

namespace ballast {
namespace {

ZipEntry npy_entry(const std::string& name, at::ScalarType type, const std::vector<int64_t>& shape,
                   std::function<at::Tensor()> next_piece) {
  return {name + ".npy", format_npy_header(type, shape), count_elements(shape) * element_bytes(type),
          std::move(next_piece)};
}

/// The runs of a source, one by one, checked against the first image's shape.
class RunReader {
 public:
  RunReader(ImageSource& images, const std::filesystem::path& destination)
      : images_(images), destination_(destination) {
    if (images.size() == 0) throw InputError("{}: there are no images to write", destination.string());
    runs_.push_back(images.read(0, 1).at(0));
    shape_ = runs_.front().sizes().vec();
    constexpr int64_t kPieceBytes = 1 << 24, kMostImages = 256;
    batch_ = std::clamp<int64_t>(kPieceBytes / runs_.front().numel(), 1, kMostImages);
    shape_[0] = images.size();
  }

  [[nodiscard]] const std::vector<int64_t>& shape() const { return shape_; }

  at::Tensor next() {
    if (runs_.empty()) {
      for (auto& run : images_.read(done_, std::min(batch_, shape_[0] - done_)))
        runs_.push_back(std::move(run));
    }
    auto run = std::move(runs_.at(0));
    runs_.pop_front();
    TORCH_CHECK(run.scalar_type() == at::kByte && run.size(0) <= shape_[0] - done_,
                "a source gave a bad run");
    if (const auto expected = at::IntArrayRef(shape_).slice(1); run.sizes().slice(1) != expected) {
      throw InputError("{}: the images of an npz file share one shape, but image 0 is {} and image {} is {}",
                       destination_.string(), c10::str(expected), done_, c10::str(run.sizes().slice(1)));
    }
    done_ += run.size(0);
    return run;
  }

 private:
  ImageSource& images_;
  const std::filesystem::path& destination_;
  std::deque<at::Tensor> runs_;
  std::vector<int64_t> shape_;
  int64_t batch_;
  int64_t done_ = 0;
};

}  // namespace

void write_npz(const std::filesystem::path& path, ImageSource& images,
               const std::map<std::string, at::Tensor>& extra) {
  RunReader runs(images, path);
  std::vector entries{npy_entry("arr_0", at::kByte, runs.shape(), [&] { return runs.next(); })};
  for (const auto& entry : extra) {
    const auto& array = entry.second;
    entries.push_back(
        npy_entry(entry.first, array.scalar_type(), array.sizes().vec(), [&array] { return array; }));
  }
  write_zip(path, entries);
}

}  // namespace ballast
