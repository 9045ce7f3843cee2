#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <string>

#include "formats/image_source.h"
#include "harness/experiment/guide_settings.h"

namespace ballast {

/// The images that guides aim at, cropped to a row's {C, H, W}. They are float32 in [-1, 1], on the CPU.
class GuideImages {
 public:
  using Shape = std::vector<int64_t>;

  /// Sample i restores image i, or stylises content i / styles. On the diagonal it takes content i. All start
  /// again after the last.
  at::Tensor originals(const GuideSettings& guide, const Shape& shape, const at::Tensor& indices);
  /// Sample i takes style i. On the diagonal it takes its content's number plus i / contents.
  at::Tensor styles(const GuideSettings& guide, const Shape& shape, const at::Tensor& indices);
  /// bool [H, W]: the pixels to paint.
  at::Tensor hole(const GuideSettings& guide, const Shape& shape);

  int64_t count(const InputFile& file, const Shape& shape) { return source(file, shape).size(); }

 private:
  ImageSource& source(const InputFile& file, const Shape& shape);
  at::Tensor pick(const InputFile& file, const Shape& shape, const at::Tensor& positions);

  std::map<std::pair<std::string, int64_t>, std::unique_ptr<ImageSource>> sources_;
};

}  // namespace ballast
