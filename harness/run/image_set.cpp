#include "harness/run/image_set.h"

#include "cluster/stop.h"
#include "formats/digest.h"
#include "formats/error.h"
#include "formats/png.h"
#include "harness/common/ticker.h"
#include "harness/run/digests.h"
#include "harness/store/series.h"
#include "sampler/method.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

class RowImages final : public ImageSource {
 public:
  RowImages(const Store& store, const Json& record)
      : series_(store.images(record.at("id"))),
        size_(record.at("samples")),
        labels_(labels_of(record, size_)) {
    if (const int64_t stored = series_.count_below(size_); stored < size_) {
      throw InputError("row {} of {} has {} of its {} samples; run it again to finish it",
                       to_text(record.at("name")), store.root().string(), stored, size_);
    }
  }
  [[nodiscard]] int64_t size() const override { return size_; }
  at::Tensor labels() override { return labels_; }

  std::vector<at::Tensor> read(int64_t first, int64_t count) override try {
    check_range(first, count);
    return {series_.read(first, count).at("images")};
  } catch (const Damaged& error) {
    throw Damaged(std::string(error.what()) + ". Run the row again to mend it");
  }

  [[nodiscard]] std::string digest() const {
    std::string sums;
    for (int64_t index = 0; index < size_; ++index) sums += fmt::format("{:x} ", series_.checksum(index));
    return sha256(sums);
  }

 private:
  Series series_;
  int64_t size_;
  at::Tensor labels_;
};

}  // namespace

ImageSet open_image_set(const fs::path& path) {
  if (const auto row = Store::find_row(path)) return open_row(row->first, row->first.record(row->second));
  // Listing or hashing a large data set may take longer than the watchdog allows.
  const auto listing = every(1, pulse);
  const auto digest = [path] {
    const auto hashing = every(1, pulse);
    return fs::is_directory(path) ? digest_of_images(path) : cached_digest(path);
  };
  return {path, open_images(path), digest};
}

std::string digest_once(const fs::path& path) {
  static std::map<fs::path, std::string> digests;
  std::string& digest = digests[path];
  if (digest.empty())
    digest = fs::is_regular_file(path) ? cached_digest(path) : open_image_set(path).digest();
  return digest;
}

void require_empty_folder(const fs::path& folder, const std::string& extension) {
  if (fs::exists(folder) && (!fs::is_directory(folder) || !fs::is_empty(folder)))
    throw InputError("{} is not an empty folder; name a new one, or a file that ends in {}", folder.string(),
                     extension);
}

void write_pngs(const fs::path& folder, ImageSource& images) {
  constexpr int64_t kBlock = 64;
  const size_t digits = std::max<size_t>(std::to_string(images.size() - 1).size(), 6);
  fs::create_directories(folder);
  for (int64_t index = 0; index < images.size();) {
    for (const auto& run : images.read(index, std::min(kBlock, images.size() - index))) {
      for (const auto& image : run.unbind())
        write_png(folder / fmt::format("{:0{}}.png", index++, digits), image);
    }
  }
}

ImageSet open_row(const Store& store, const Json& record) {
  if (!record.contains("id")) {
    throw InputError("row {} of {} has no samples: {}", to_text(record.at("name")), store.root().string(),
                     record.value("not_run", "it has not started"));
  }
  if (record.contains("source")) {
    // The images of a row that was only scored stay where they were.
    ImageSet source = open_image_set(record.at("source").get<std::string>());
    if (source.digest() != record.at("source_sha256").get<std::string>())
      throw InputError("{} has changed since it was scored", source.path.string());
    return source;
  }
  auto images = std::make_unique<RowImages>(store, record);
  const auto digest = [row = images.get()] { return row->digest(); };
  return {fs::absolute(store.root()).string() + ":" + record.at("name").get<std::string>(), std::move(images),
          digest};
}

at::Tensor labels_of(const Json& record, int64_t count) {
  const Json& settings = record.at("settings");
  const Labelling labelling{settings.at("classes"), settings.at("labels") == "random"};
  return labelling.classes == 0 ? at::Tensor() : make_batch(0, count, labelling, settings.at("seed")).labels;
}

}  // namespace ballast
