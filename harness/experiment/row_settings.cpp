#include "harness/experiment/row_settings.h"

#include <algorithm>
#include <limits>

#include "formats/error.h"
#include "formats/image_source.h"
#include "harness/common/metric_facts.h"
#include "harness/common/spelling.h"
#include "harness/experiment/names.h"
#include "harness/experiment/process_settings.h"

namespace ballast {
namespace {

using Role = NetworkSettings::Role;
using Family = NetworkSettings::Family;
using Kind = GuideSettings::Kind;

const Names<bool> kLabellings{{"cyclic", false}, {"random", true}};
const Names<Tuned> kTunings{{"true", Tuned::kYes},    {"false", Tuned::kNo},    {"first", Tuned::kFirst},
                            {"fixed", Tuned::kFixed}, {"edge", Tuned::kOnEdge}, {"yes", Tuned::kYes},
                            {"no", Tuned::kNo},       {"on", Tuned::kYes},      {"off", Tuned::kNo}};

const GuideSettings* find_guide(const RowSettings& row, Kind kind) {
  const auto found = std::ranges::find(row.guides, kind, &GuideSettings::kind);
  return found == row.guides.end() ? nullptr : &*found;
}

std::map<std::string, double> read_numbers(Settings& settings, const std::string& section) {
  std::map<std::string, double> numbers;
  for (const auto& name : settings.children(section))
    settings.read(fmt::format("{}.{}", section, name), numbers[name], -1e300, 1e300);
  return numbers;
}

Json read_captions(Settings& settings) {
  Json captions = Json::object();
  for (const std::string key : {"title", "caption", "row", "column"}) {
    if (const auto text = settings.text("table." + key)) captions["table"][key] = *text;
  }
  if (const auto metrics = settings.list("table.metrics")) captions["table"]["metrics"] = *metrics;
  bool transposed = false;
  settings.read("table.transposed", transposed);
  if (transposed) captions["table"]["transposed"] = true;
  if (settings.has("published")) captions["published"] = read_numbers(settings, "published");
  return captions;
}

void read_denoiser(Settings& settings, RowSettings& row) {
  row.denoiser = read_network(settings, Role::kDenoiser, false);
  const AdmConfig& config = row.denoiser.config;
  const bool dit = row.denoiser.family == Family::kDit;
  if (!settings.says("denoiser.label", {"target", ""}))
    settings.read("denoiser.label", row.denoiser_label.emplace(), 0, 1'000'000);

  // DiT's authors guide three of its four channels.
  row.cfg = {.null_label = dit || row.denoiser.preset == "fashion" ? config.labels - 1 : -1,
             .channels = dit ? std::min<int64_t>(config.channels, 3) : config.channels};
  settings.read("cfg", row.cfg.weight, -1e6, 1e6);
  settings.read("denoiser.null_label", row.cfg.null_label, 0, config.labels - 1);
  settings.read("denoiser.cfg_channels", row.cfg.channels, 1, config.channels);

  row.image_shape = {config.channels, config.image_size, config.image_size};
  NetworkSettings decoder = read_network(settings, Role::kDecoder, false, "", dit ? "sd_vae_ema" : "");
  settings.read("decoder.scale", row.latent_scale, 1e-6, 1e6);
  if (!dit && !settings.has("decoder")) return;
  decoder.vae.latent_channels = config.channels;
  check_network(decoder, settings);
  const int64_t side = decoder.family == Family::kVae ? config.image_size * decoder.vae.enlargement()
                                                      : decoder.config.image_size;
  row.image_shape = {decoder.config.channels, side, side};
  row.decoder = std::move(decoder);
}

void read_labelling(Settings& settings, RowSettings& row) {
  const GuideSettings* classifier = find_guide(row, Kind::kClassifier);
  const bool has_null =
      (row.denoiser.family == Family::kDit || settings.has("cfg") || settings.has("denoiser.null_label")) &&
      row.cfg.null_label == row.denoiser.config.labels - 1;
  row.labelling.classes = classifier && classifier->network ? classifier->network->config.outputs
                          : row.denoiser_label              ? 0
                                                            : row.denoiser.config.labels - (has_null ? 1 : 0);
  settings.read("classes", row.labelling.classes, 1, 1'000'000);
  settings.choose("labels", row.labelling.random, kLabellings);
}

ScoringSettings read_scoring(Settings& settings) {
  ScoringSettings scoring;
  if (const auto script = settings.path("extractor.script")) {
    scoring.extractor = {
        "script", {*script, settings.origin({"extractor"})}, read_script_input(settings, "extractor")};
  } else {
    Names<std::string> extractors;
    for (const auto& choice : extractor_choices()) extractors.emplace_back(choice, choice);
    std::string extractor = "inception";
    settings.choose("extractor.name", extractor, extractors);
    scoring.extractor = find_extractor(extractor, settings.path("extractor.weights"),
                                       settings.origin({"extractor.weights", "extractor"}));
  }
  scoring.reference = read_images(settings, "reference");
  settings.choose("protocol", scoring.protocol, kProtocols);
  return scoring;
}

std::map<std::string, double> read_by_metric(Settings& settings, const std::string& section) {
  std::vector<std::string> metrics;
  metrics.reserve(kMetricFacts.size());
  for (const auto& facts : kMetricFacts) metrics.emplace_back(facts.name);
  for (const auto& name : settings.children(section)) {
    if (std::ranges::count(metrics, name) == 0)
      throw InputError("{}: '{}' is no metric; did you mean '{}'?",
                       settings.origin({fmt::format("{}.{}", section, name)}), name, nearest(name, metrics));
  }
  return read_numbers(settings, section);
}

TuningSettings read_tuning(Settings& settings, const RowSettings& row, double scale) {
  TuningSettings tuning{.scales = {scale / 8, scale * 8},
                        .minimise = read_by_metric(settings, "tune.minimise"),
                        .at_least = read_by_metric(settings, "tune.at_least"),
                        .at_most = read_by_metric(settings, "tune.at_most")};
  settings.read("tune.samples", tuning.samples, 16, kMostSamples);
  settings.read("tune.seed", tuning.seed, 0, std::numeric_limits<uint64_t>::max());
  settings.read("tune.scales", tuning.scales, 1e-30, 1e30);
  if (settings.has("tune.scales") && (tuning.scales.size() != 2 || tuning.scales[0] >= tuning.scales[1]))
    settings.refuse("tune.scales", "give the least and the largest scale of the first scan");
  if (!tuning.minimise.empty()) return tuning;
  if (const auto* style = find_guide(row, Kind::kStyle)) {
    tuning.minimise = {{"content_loss", style->content_weight}, {"style_loss", style->style_weight}};
  } else {
    tuning.minimise = {{std::ranges::any_of(row.guides, &GuideSettings::has_images) ? "rmse" : "fid", 1}};
  }
  return tuning;
}

void check_labels(const RowSettings& row, const Settings& settings) {
  const int64_t labels = row.denoiser.config.labels, classes = row.labelling.classes;
  if (row.denoiser_label && *row.denoiser_label >= labels)
    settings.refuse("denoiser.label", fmt::format("the denoiser has {} labels", labels));
  if (!row.denoiser_label && labels > 0 && classes > labels) {
    throw InputError("{}: there are {} classes, but the denoiser has {} labels",
                     settings.origin({"classes", "guide", "guides"}), classes, labels);
  }
  for (const auto& guide : row.guides) {
    if (guide.kind == Kind::kClassifier && guide.network && row.guidance != Guidance::kNone &&
        classes > guide.network->config.outputs)
      throw InputError("{}: classes is {}, but the {} knows {}", settings.origin({"classes", guide.section}),
                       classes, guide.section, guide.network->config.outputs);
    if (guide.has_images() && !row.denoiser_label && labels > 0 && !settings.has("classes") &&
        !find_guide(row, Kind::kClassifier)) {
      throw InputError(
          "{}: the denoiser would get classes that have nothing to do with the guide's images; give "
          "denoiser.label, or classes if that is meant",
          settings.origin({guide.section}));
    }
  }
  if (row.judge && (classes == 0 || classes > row.judge->config.outputs))
    throw InputError("{}: the row has {} classes, and the judge {}", settings.origin({"judge"}), classes,
                     row.judge->config.outputs);
  if (row.cfg.weight == 1) return;
  if (row.cfg.null_label < 0)
    settings.refuse("cfg", "name the denoiser's label for no class, as denoiser.null_label");
  if (row.denoiser_label)
    settings.refuse("cfg", "it needs the sample's class, so set denoiser.label to target");
}

void check_guidance(const RowSettings& row, const Settings& settings, const std::string& file) {
  const bool guided = row.guidance != Guidance::kNone;
  const auto technique = row.process.technique.kind;
  if (guided && row.guides.empty()) throw InputError("{}: row '{}' has no guide", file, row.name);
  if (row.guides.empty() && !settings.has("guidance") && row.process.rule.scale != 0 &&
      (settings.has("filter") || settings.has("scale") || settings.has("method") || settings.has("rule"))) {
    throw InputError("{}: row '{}' has a method, a scale or a filter, but no guide",
                     settings.origin({"scale", "filter", "method", "rule"}), row.name);
  }
  for (const auto& guide : row.guides) {
    if (guided || guide.has_images()) check_guide(guide, settings, row.image_shape);
  }
  if (row.judge) check_guide({.section = "judge", .network = row.judge}, settings, row.image_shape);
  if (technique == Technique::Kind::kEdDpm && !find_guide(row, Kind::kClassifier))
    settings.refuse("method", "it needs a classifier's entropy, and the guide has none");
  if (row.guidance != Guidance::kNoised) return;
  if (row.decoder) settings.refuse("guidance", "a noisy latent does not decode to a noisy image");
  if (technique != Technique::Kind::kPaper && technique != Technique::Kind::kEdDpm)
    settings.refuse("guidance", "this method guides by the clean estimate");
}

Json describe_sampling(const RowSettings& row, const ProcessSettings& process) {
  const bool guided = row.guidance != Guidance::kNone;
  Json json{{"denoiser", describe(row.denoiser)}};
  json.update(process.describe(guided));
  json.update({{"classes", row.labelling.classes},
               {"labels", name_of(row.labelling.random, kLabellings)},
               {"guidance", name_of(row.guidance, kGuidances)}});
  if (row.denoiser_label) json["denoiser"]["label"] = *row.denoiser_label;
  if (row.cfg.weight != 1)
    json["cfg"] = {
        {"weight", row.cfg.weight}, {"null_label", row.cfg.null_label}, {"channels", row.cfg.channels}};
  if (row.decoder) (json["decoder"] = describe(*row.decoder))["scale"] = row.latent_scale;
  if (!row.deterministic) json["deterministic"] = false;
  if (!guided) return json;
  for (const auto& guide : row.guides) json[guide.section] = describe(guide);
  if (row.rule) json["rule"] = {{"parameters", row.rule->parameters}};
  return json;
}

}  // namespace

RowSettings read_row(const std::string& name, Settings& settings, const std::string& file, bool scored) {
  if (!settings.children("method").empty())
    throw InputError("{}: method takes a name, not settings; did you mean 'methods'?",
                     settings.origin({"method"}));
  RowSettings row{name};
  const bool counted = !settings.says("samples", {"auto", ""});
  if (counted) settings.read("samples", row.samples, 1, kMostSamples);
  row.captions = read_captions(settings);
  settings.read("not_run", row.not_run);
  if (!row.not_run.empty()) {
    row.typed = settings.resolved();
    return row;
  }
  if (!settings.says("batch", {"auto"})) settings.read("batch", row.batch, 1, kLargestBatch);
  settings.choose("precision", row.precision, kPrecisions);
  settings.read("deterministic", row.deterministic);
  settings.read("trace", row.traced, 0, 64);
  settings.choose("tuned", row.tuned, kTunings);
  settings.text("needs");

  read_denoiser(settings, row);
  row.guidance = settings.has("guide") || settings.has("guides") ? Guidance::kClean : Guidance::kNone;
  settings.choose("guidance", row.guidance, kGuidances);
  row.guides = read_guides(settings, row.guidance == Guidance::kNoised);
  if (const auto script = settings.path("rule.script")) {
    row.rule = {{.family = Family::kScript, .name = "rule", .weights = {*script, settings.origin({"rule"})}},
                read_numbers(settings, "rule.parameters")};
  }
  const ProcessSettings process(settings, row.denoiser);
  if (process.scale() == 0) row.guidance = Guidance::kNone;
  read_labelling(settings, row);
  row.scoring = read_scoring(settings);
  if (auto judge = read_network(settings, Role::kGuide, false, "judge"); settings.has("judge") && scored)
    row.judge = std::move(judge);
  row.tuning = read_tuning(settings, row, process.scale());
  // A user's model may do what a graph cannot hold, such as branch on a value.
  row.graph = std::ranges::none_of(row.networks(), [](const NetworkSettings* network) {
    return network->family == Family::kScript && network->name != "rule";
  });
  settings.read("graph", row.graph);

  // A misspelt key explains a missing one, so it is reported first.
  for (const char* structural : {"methods", "extends", "denoiser", "guide", "guides", "decoder", "judge",
                                 "rule", "extractor", "tune", "table"}) {
    if (settings.text(structural))
      settings.refuse(structural, "it belongs at the top of an experiment file, with settings below it");
  }
  settings.refuse_unknown_keys();
  if (!scored) row.scoring.reference = {};
  const bool has_metrics =
      row.scoring.has_reference() || std::ranges::any_of(row.guides, &GuideSettings::has_images);
  if (!settings.has("denoiser")) throw InputError("{}: row '{}' has no denoiser", file, row.name);
  if (scored && !has_metrics) {
    throw InputError(
        "{}: row '{}' has no reference to be scored against; 'ballast sample' makes images without one", file,
        row.name);
  }
  check_network(row.denoiser, settings);
  if (row.image_shape[0] != 1 && row.image_shape[0] != 3)
    throw InputError("{}: channels is {}; images have 1 or 3, and latents need a decoder",
                     settings.origin({"denoiser"}), row.image_shape[0]);
  row.process = process.process(settings, row.guidance != Guidance::kNone);
  check_guidance(row, settings, file);
  check_labels(row, settings);

  const auto* style = find_guide(row, Kind::kStyle);
  if (style && !counted && style->images.is_present() && style->styles.is_present())
    row.samples = std::clamp<int64_t>(
        open_images(style->images.path)->size() * open_images(style->styles.path)->size(), 1, kMostSamples);
  if (row.tuned == Tuned::kOnEdge) row.captions["tuning"] = {{"on_edge", true}};
  if (row.guidance == Guidance::kNone && row.tuned == Tuned::kFirst) row.tuned = Tuned::kFixed;
  row.sampling = describe_sampling(row, process);
  row.typed = settings.resolved();
  return row;
}

RowSettings changed_row(const RowSettings& row, const std::map<std::string, std::string>& changes) {
  SettingMap settings = row.typed;
  for (const auto& [key, value] : changes) settings[key] = {{value}, false, "row " + row.name};
  Settings reader(settings);
  RowSettings changed = read_row(row.name, reader, "row " + row.name);
  changed.captions = row.captions;
  return changed;
}

}  // namespace ballast
