#include "metrics/extractor.h"

#include "formats/error.h"
#include "metrics/extractors/dinov2.h"
#include "metrics/extractors/inception.h"
#include "metrics/extractors/judge.h"
#include "metrics/extractors/scripted.h"

namespace ballast {

std::unique_ptr<Extractor> load_extractor(const std::string& name, const std::filesystem::path& weights,
                                          at::Device device, const ScriptInput& input) {
  if (name == "inception") return make_inception(read_checkpoint(weights), weights.string(), device);
  if (name == "fashion") return load_judge(weights, device);
  if (name == "dinov2") return load_dinov2(weights, device);
  if (name == "script") return load_scripted(weights, input, device);
  throw InputError("there is no extractor '{}'; choose from inception, fashion, dinov2, script", name);
}

}  // namespace ballast
