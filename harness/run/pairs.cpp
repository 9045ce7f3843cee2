#include "harness/run/pairs.h"

#include <algorithm>
#include <numeric>

#include "formats/crop.h"
#include "formats/error.h"
#include "formats/image_list.h"
#include "formats/input_file.h"
#include "harness/run/image_set.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

class Reordered final : public ImageSource {
 public:
  Reordered(std::unique_ptr<ImageSource> images, std::vector<int64_t> order)
      : images_(std::move(images)), order_(std::move(order)) {}

  [[nodiscard]] int64_t size() const override { return std::ssize(order_); }
  std::vector<at::Tensor> read(int64_t first, int64_t count) override {
    std::vector<at::Tensor> runs;
    for (int64_t i = first; i < first + count; ++i) runs.push_back(images_->read(order_[i], 1)[0]);
    return runs;
  }

 private:
  std::unique_ptr<ImageSource> images_;
  std::vector<int64_t> order_;
};

std::string stem_of(const std::string& name) { return fs::path(name).stem(); }

/// Where `word` first stands in `text` from `from` on, with no letter or digit touching it.
size_t find_word(const std::string& text, const std::string& word, size_t from) {
  const auto is_border = [&](size_t at) {
    return at >= text.size() || std::isalnum(static_cast<unsigned char>(text[at])) == 0;
  };
  size_t at = text.find(word, from);
  while (at != std::string::npos && !(is_border(at - 1) && is_border(at + word.size())))
    at = text.find(word, at + 1);
  return at;
}

/// The pair that an output names, or -1. Longer names win, and then the content before the style.
int64_t pair_of(const std::string& output, const std::vector<std::string>& contents,
                const std::vector<std::string>& styles) {
  std::pair<size_t, bool> best{0, false};
  int64_t pair = -1;
  for (int64_t c = 0; c < std::ssize(contents); ++c) {
    const size_t at = find_word(output, contents[c], 0);
    for (int64_t s = 0; at != std::string::npos && s < std::ssize(styles); ++s) {
      const bool after = find_word(output, styles[s], at + contents[c].size()) != std::string::npos;
      const std::pair fit{contents[c].size() + styles[s].size(), after};
      if (fit <= best || (!after && find_word(output.substr(0, at), styles[s], 0) == std::string::npos))
        continue;
      best = fit;
      pair = c * std::ssize(styles) + s;
    }
  }
  return pair;
}

}  // namespace

std::vector<int64_t> match_pairs(const std::vector<std::string>& outputs,
                                 const std::vector<std::string>& contents,
                                 const std::vector<std::string>& styles) {
  std::vector<std::string> content_stems, style_stems;
  std::ranges::transform(contents, std::back_inserter(content_stems), stem_of);
  std::ranges::transform(styles, std::back_inserter(style_stems), stem_of);
  const auto describe = [&](size_t pair) {
    return fmt::format("{} in the style of {}", contents[pair / styles.size()], styles[pair % styles.size()]);
  };
  std::vector<int64_t> order(contents.size() * styles.size(), -1);
  for (int64_t position = 0; position < std::ssize(outputs); ++position) {
    const int64_t pair = pair_of(fs::path(outputs[position]).replace_extension(), content_stems, style_stems);
    if (pair < 0)
      throw InputError("{} names no content and style; call it CONTENT_STYLE.png", outputs[position]);
    if (order[pair] >= 0)
      throw InputError("both {} and {} seem to be {}", outputs[order[pair]], outputs[position],
                       describe(pair));
    order[pair] = position;
  }
  if (const auto absent = std::ranges::find(order, -1); absent != order.end()) {
    throw InputError("{} of {} pairs have no image, such as {}", std::ranges::count(order, -1), order.size(),
                     describe(absent - order.begin()));
  }
  return order;
}

std::unique_ptr<ImageSource> open_stylised(const fs::path& outputs, const fs::path& contents,
                                           const fs::path& styles, int64_t side) {
  auto images = center_cropped(open_image_set(outputs).images, side);
  const int64_t style_count = open_images(styles)->size();
  std::vector<int64_t> order(open_images(contents)->size() * style_count);
  std::iota(order.begin(), order.end(), 0);
  const bool folders = fs::is_directory(outputs) && !Store(outputs).exists() && fs::is_directory(contents) &&
                       fs::is_directory(styles);
  const auto names = folders ? list_images(outputs).names : std::vector<std::string>();
  const auto is_number = [](const std::string& name) {
    return name.find_first_not_of("0123456789") == name.rfind('.');
  };
  if (fs::weakly_canonical(outputs / "") == fs::weakly_canonical(contents / "")) {
    for (int64_t& position : order) position /= style_count;
  } else if (!std::ranges::all_of(names, is_number)) {
    order = naming(
        outputs, [&] { return match_pairs(names, list_images(contents).names, list_images(styles).names); });
  } else if (images->size() != std::ssize(order)) {
    throw InputError("{} holds {} images, but there are {} pairs", outputs.string(), images->size(),
                     order.size());
  } else if (folders) {
    // By value, so that 10.png follows 9.png.
    std::ranges::stable_sort(order, {}, [&](int64_t position) { return stem_of(names[position]).size(); });
  }
  return std::make_unique<Reordered>(std::move(images), std::move(order));
}

}  // namespace ballast
