#include "harness/run/guide_images.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

#include <cmath>

#include "formats/crop.h"
#include "formats/error.h"
#include "formats/luma.h"
#include "harness/run/image_set.h"
#include "sampler/method.h"

namespace ballast {

ImageSource& GuideImages::source(const InputFile& file, const Shape& shape) {
  auto& opened = sources_[{file.path, shape[1]}];
  if (!opened) opened = center_cropped(open_image_set(file.path).images, shape[1]);
  if (opened->size() == 0) throw InputError("{}: {} holds no images", file.origin, file.path.string());
  return *opened;
}

at::Tensor GuideImages::pick(const InputFile& file, const Shape& shape, const at::Tensor& positions) {
  ImageSource& all = source(file, shape);
  std::map<int64_t, at::Tensor> decoded;
  std::vector<at::Tensor> picked;
  for (const int64_t position : std::span(positions.const_data_ptr<int64_t>(), positions.numel())) {
    at::Tensor& image = decoded[position % all.size()];
    if (!image.defined()) image = all.read(position % all.size(), 1)[0];
    picked.push_back(image);
  }
  const auto bytes = at::cat(picked);
  return from_bytes(shape[0] == 1 ? luma(bytes, 3) : bytes);
}

at::Tensor GuideImages::originals(const GuideSettings& guide, const Shape& shape, const at::Tensor& indices) {
  const int64_t repeats =
      guide.kind == GuideSettings::Kind::kStyle && !guide.diagonal ? count(guide.styles, shape) : 1;
  return pick(guide.images, shape, indices.div(repeats, "floor"));
}

at::Tensor GuideImages::styles(const GuideSettings& guide, const Shape& shape, const at::Tensor& indices) {
  if (!guide.diagonal) return pick(guide.styles, shape, indices.contiguous());
  const int64_t contents = count(guide.images, shape);
  return pick(guide.styles, shape, indices.div(contents, "floor").add(indices.remainder(contents)));
}

at::Tensor GuideImages::hole(const GuideSettings& guide, const Shape& shape) {
  const int64_t side = shape[1];
  if (guide.mask.path.empty()) {
    const int64_t width = std::max<int64_t>(std::lround(guide.hole * static_cast<double>(side)), 1),
                  margin = (side - width) / 2;
    auto square = at::zeros({side, side}, at::kBool);
    square.narrow(0, margin, width).narrow(1, margin, width).fill_(true);
    return square;
  }
  auto white = pick(guide.mask, {1, side, side}, at::zeros(1, at::kLong))[0][0].gt(0);
  if (count(guide.mask, shape) != 1 || !white.any().item<bool>())
    throw InputError("{}: {} must be one image, white where it is to be painted", guide.mask.origin,
                     guide.mask.path.string());
  return white;
}

}  // namespace ballast
