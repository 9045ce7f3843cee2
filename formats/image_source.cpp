#include "formats/image_source.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <functional>
#include <mutex>

#include "formats/array_images.h"
#include "formats/digest.h"
#include "formats/idx.h"
#include "formats/image_codec.h"
#include "formats/image_list.h"
#include "formats/npy_array.h"
#include "formats/parallel.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

Picture decode_image(std::string_view bytes) {
  if (is_png(bytes)) return decode_png(bytes);
  if (is_jpeg(bytes)) return decode_jpeg(bytes);
  throw wrong_format(bytes, "a PNG or JPEG image");
}

std::vector<at::Tensor> stack_runs(const std::vector<Picture>& pictures) {
  const auto shape_of = [](const Picture& picture) {
    return std::tuple(picture.height, picture.width, picture.channels);
  };
  std::vector<at::Tensor> runs;
  for (auto first = pictures.begin(); first != pictures.end();) {
    const auto last = std::find_if(first, pictures.end(),
                                   [&](const auto& other) { return shape_of(other) != shape_of(*first); });
    runs.push_back(at::empty({last - first, first->height, first->width, first->channels}, at::kByte));
    auto* destination = runs.back().data_ptr<uint8_t>();
    for (; first != last; ++first) destination = std::ranges::copy(first->pixels, destination).out;
  }
  return runs;
}

class FileImages final : public ImageSource {
 public:
  /// Gives the bytes of a listed file. It is called from many threads.
  using Load = std::function<std::string(const std::string& name)>;

  FileImages(fs::path root, ImageList list, Load load)
      : root_(std::move(root)), list_(std::move(list)), load_(std::move(load)) {
    if (list_.names.empty()) throw InputError("found 0 PNG or JPEG images, and {}", list_.describe_skipped());
  }

  [[nodiscard]] int64_t size() const override { return std::ssize(list_.names); }

  std::vector<at::Tensor> read(int64_t first, int64_t count) override {
    check_range(first, count);
    std::vector<Picture> pictures(count);
    for_each_index(count, [&](int64_t index) {
      const auto& name = list_.names[first + index];
      pictures[index] = naming(root_ / name, [&] { return decode_image(load_(name)); });
    });
    return stack_runs(pictures);
  }

  [[nodiscard]] std::vector<std::string> file_names() const override { return list_.names; }
  [[nodiscard]] bool has_random_access() const override { return true; }

  [[nodiscard]] std::vector<std::string> notes() const override {
    if (list_.skipped.empty()) return {};
    return {list_.describe_skipped()};
  }

 private:
  fs::path root_;
  ImageList list_;
  Load load_;
};

std::unique_ptr<ImageSource> open_files(const fs::path& folder, ImageList list) {
  return std::make_unique<FileImages>(
      folder, std::move(list), [folder](const std::string& name) { return open_file(folder / name)->all(); });
}

std::unique_ptr<ImageSource> open_zip(const fs::path& path) {
  const auto archive = std::make_shared<ZipArchive>(path);
  auto list = list_images(*archive);
  // Either kind may hold a few strays of the other.
  const auto arrays = npz_members(*archive).size();
  if (arrays > 0 && arrays >= list.names.size()) return open_npz_images(path, *archive);
  const auto load = [archive, turn = std::make_shared<std::mutex>()](const std::string& name) {
    const std::scoped_lock lock(*turn);
    return archive->open(archive->members().at(name))->all();
  };
  return std::make_unique<FileImages>(path, std::move(list), load);
}

bool is_folder(const fs::path& path) {
  std::error_code reported_on_opening;
  return fs::is_directory(path, reported_on_opening);
}

}  // namespace

void ImageSource::check_range(int64_t first, int64_t count) const {
  TORCH_CHECK(first >= 0 && count >= 0 && count <= size() - first, "cannot read ", count,
              " images from index ", first, " of ", size());
}

std::unique_ptr<ImageSource> open_images(const fs::path& path) {
  return naming(path, [&] {
    if (is_folder(path)) return open_files(path, list_images(path));
    const auto head = open_file(path)->head(kHeadBytes);
    if (is_zip(head)) return open_zip(path);
    if (head.starts_with(kNpyMagic)) return open_npy_images(path);
    if (is_idx(head) || is_gzip(head)) return open_idx_images(path);
    if (is_png(head) || is_jpeg(head)) return open_files(path.parent_path(), {.names = {path.filename()}});
    throw wrong_format(head, "an npz, npy, IDX, zip, PNG or JPEG file");
  });
}

std::string digest_of_images(const fs::path& path) {
  if (!is_folder(path)) return sha256_of_file(path);
  constexpr int64_t kDigits = 64;
  const auto names = naming(path, [&] { return list_images(path).names; });
  std::string digests(names.size() * kDigits, '\0');
  for_each_index(std::ssize(names), [&](int64_t index) {
    sha256_of_file(path / names[index]).copy(&digests[index * kDigits], kDigits);
  });
  return sha256(digests);
}

}  // namespace ballast
