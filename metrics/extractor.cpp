#include "metrics/extractor.h"

#include <fmt/ranges.h>

#include "formats/error.h"
#include "metrics/extractors/dinov2.h"
#include "metrics/extractors/inception.h"
#include "metrics/extractors/judge.h"

namespace ballast {

std::vector<std::string> extractor_names() { return {"inception", "fashion", "dinov2"}; }

std::unique_ptr<Extractor> load_extractor(const std::string& name, const std::filesystem::path& weights,
                                          at::Device device) {
  if (name == "inception") return make_inception(read_checkpoint(weights), weights.string(), device);
  if (name == "fashion") return load_judge(weights, device);
  if (name == "dinov2") return load_dinov2(weights, device);
  throw InputError("there is no extractor '{}'; choose from {}", name, fmt::join(extractor_names(), ", "));
}

}  // namespace ballast
