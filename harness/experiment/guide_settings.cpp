#include "harness/experiment/guide_settings.h"

#include "formats/error.h"
#include "harness/experiment/names.h"
#include "networks/vgg.h"

namespace ballast {
namespace {

using Kind = GuideSettings::Kind;
using Family = NetworkSettings::Family;

GuideSettings read_guide(Settings& settings, const std::string& section, bool noised) {
  GuideSettings guide{section};
  const std::string at = section + ".";
  Names<Kind> kinds{{"style", Kind::kStyle},
                    {"inpainting", Kind::kInpainting},
                    {"super_resolution", Kind::kSuperResolution}};
  for (const auto& [name, config] : classifier_presets()) kinds.emplace_back(name, Kind::kClassifier);
  settings.choose(at + "preset", guide.kind, kinds);
  settings.read(at + "weight", guide.weight, -1e30, 1e30);
  if (guide.kind == Kind::kInpainting || guide.kind == Kind::kSuperResolution) {
    guide.images = read_images(settings, at + "images");
    if (guide.images.path.empty()) guide.images = read_images(settings, "reference");
    // Both kinds' keys are read, so that one file can sweep the kind.
    settings.read(at + "factor", guide.factor, 2, 4096);
    settings.read(at + "hole", guide.hole, 0.01, 1);
    guide.mask = {settings.path(at + "mask").value_or(""), settings.origin({at + "mask"})};
    return guide;
  }

  const auto& network =
      guide.network.emplace(read_network(settings, NetworkSettings::Role::kGuide, noised, section));
  if (network.family == Family::kScript && network.config.outputs == 0) guide.kind = Kind::kObjective;
  if (guide.kind != Kind::kStyle) return guide;
  guide.images = read_images(settings, at + "content");
  guide.styles = read_images(settings, at + "style");
  settings.read(at + "diagonal", guide.diagonal);
  settings.read(at + "content_weight", guide.content_weight, 0, 1e12);
  settings.read(at + "style_weight", guide.style_weight, guide.content_weight > 0 ? 0 : 1e-12, 1e12);
  return guide;
}

}  // namespace

std::vector<std::pair<std::string, InputFile>> GuideSettings::image_files() const {
  if (kind == Kind::kStyle) return {{"content", images}, {"style", styles}};
  if (kind == Kind::kInpainting && !mask.path.empty()) return {{"images", images}, {"mask", mask}};
  if (has_images()) return {{"images", images}};
  return {};
}

std::vector<GuideSettings> read_guides(Settings& settings, bool noised) {
  std::vector<GuideSettings> guides;
  // Read even if it is absent, so that its keys are known.
  GuideSettings first = read_guide(settings, "guide", noised);
  if (settings.has("guide")) guides.push_back(std::move(first));
  for (const auto& name : settings.children("guides"))
    guides.push_back(read_guide(settings, "guides." + name, noised));
  return guides;
}

void check_guide(const GuideSettings& guide, const Settings& settings, const std::vector<int64_t>& shape) {
  const std::string where = settings.origin({guide.section});
  const int64_t channels = shape[0], side = shape[1];
  for (const auto& [key, file] : guide.image_files()) {
    if (file.path.empty())
      throw InputError("{}: {}.{} is missing; name the images", where, guide.section, key);
  }
  if (guide.kind == Kind::kSuperResolution && side % guide.factor != 0)
    throw InputError("{}: a factor of {} does not divide the images' {} pixels", where, guide.factor, side);
  if (guide.kind == Kind::kStyle && side < Vgg::kSmallestSide)
    throw InputError("{}: style transfer needs images of {} pixels or more", where, Vgg::kSmallestSide);
  if (!guide.network) return;

  check_network(*guide.network, settings);
  const AdmConfig& config = guide.network->config;
  if (guide.network->family == Family::kAdm &&
      (config.channels != channels || (config.pool == Pool::kAttention && config.image_size != side))) {
    throw InputError("{0}: the {1} takes {2}x{3}x{3} images, but the denoiser makes {4}x{5}x{5}", where,
                     guide.section, config.channels, config.image_size, channels, side);
  }
}

Json describe(const GuideSettings& guide) {
  Json json = guide.network ? describe(*guide.network) : Json::object();
  if (guide.diagonal) json["diagonal"] = true;
  if (guide.weight != 1) json["weight"] = guide.weight;
  if (guide.kind == Kind::kStyle)
    json.update(
        {{"kind", "style"}, {"content_weight", guide.content_weight}, {"style_weight", guide.style_weight}});
  if (guide.kind == Kind::kSuperResolution)
    json.update({{"kind", "super_resolution"}, {"factor", guide.factor}});
  if (guide.kind == Kind::kInpainting) json["kind"] = "inpainting";
  if (guide.kind == Kind::kInpainting && guide.mask.path.empty()) json["hole"] = guide.hole;
  return json;
}

}  // namespace ballast
