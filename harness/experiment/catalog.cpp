#include "harness/experiment/catalog.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <set>

#include "formats/error.h"
#include "harness/common/build_info.h"
#include "harness/store/store.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value && *value ? value : otherwise;
}

fs::path user_cache() { return variable("XDG_CACHE_HOME", variable("HOME", ".") + "/.cache"); }

InputFile published(const std::string& url, const std::string& sha256 = "") {
  const std::string file = fs::path(url).filename(), mirror = variable("BALLAST_MIRROR", "");
  const auto path = cache_folder() / file;
  return {.path = path, .downloads = {{mirror.empty() ? url : mirror + "/" + file, path, sha256}}};
}

InputFile inception() {
  InputFile file = published(
      "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/"
      "weights-inception-2015-12-05-6726825d.pth",
      "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2");
  // torch-fidelity and pytorch-fid keep the same file under two names.
  const fs::path torch = fs::path(variable("TORCH_HOME", user_cache() / "torch")) / "hub/checkpoints";
  for (const auto& copy : {torch / file.path.filename(), torch / "pt_inception-2015-12-05-6726825d.pth"}) {
    if (!file.is_present() && fs::exists(copy)) file.downloads[0].path = file.path = copy;
  }
  return file;
}

/// The weights are the last of `names`.
InputFile hugging_face(const std::string& owner, const std::string& model,
                       const std::vector<std::string>& names) {
  const auto kept_in = [&](const fs::path& folder) {
    InputFile file{.path = folder / names.back()};
    for (const auto& name : names) {
      file.downloads.push_back(
          {fmt::format("{}/{}/{}/resolve/main/{}", variable("HF_ENDPOINT", "https://huggingface.co"), owner,
                       model, name),
           folder / name});
    }
    return file;
  };
  const fs::path hub = variable("HF_HUB_CACHE", variable("HF_HOME", user_cache() / "huggingface") + "/hub");
  const fs::path repository = hub / fmt::format("models--{}--{}", owner, model);
  std::string revision;
  std::ifstream(repository / "refs/main") >> revision;
  const InputFile cached = kept_in(repository / "snapshots" / revision);
  return cached.is_present() ? cached : kept_in(cache_folder() / model);
}

const std::string kAdm = "https://openaipublic.blob.core.windows.net/diffusion/jul-2021/";

std::map<std::string, InputFile> image_sets() {
  std::map<std::string, InputFile> all{
      {"fashion", {bundled_folder() / "fashion/reference.npz"}},
      {"adm128_samples", published(kAdm + "ref_batches/imagenet/128/admnet_guided_imagenet128.npz")}};
  for (const int size : {64, 128, 256, 512}) {
    all[fmt::format("imagenet{}", size)] = published(fmt::format(
        "{0}ref_batches/imagenet/{1}/VIRTUAL_imagenet{1}{2}.npz", kAdm, size, size == 512 ? "" : "_labeled"));
  }
  for (const std::string subject : {"bedroom", "cat", "horse"}) {
    all["lsun_" + subject] =
        published(fmt::format("{0}ref_batches/lsun/{1}/VIRTUAL_lsun_{1}256.npz", kAdm, subject));
  }
  return all;
}

std::map<std::string, InputFile> catalog() {
  auto all = image_sets();
  for (const int size : {64, 128, 256, 512}) {
    all[fmt::format("adm{}", size)] = published(fmt::format("{0}{1}x{1}_diffusion.pt", kAdm, size));
    all[fmt::format("classifier{}", size)] = published(fmt::format("{0}{1}x{1}_classifier.pt", kAdm, size));
  }
  all["adm256_uncond"] = published(kAdm + "256x256_diffusion_uncond.pt");
  all["inception"] = inception();
  for (const std::string size : {"small", "base", "large", "giant"})
    all["dinov2-" + size] = hugging_face("facebook", "dinov2-" + size, {"config.json", "model.safetensors"});
  for (const std::string kind : {"ema", "mse"})
    all["sd_vae_" + kind] =
        hugging_face("stabilityai", "sd-vae-ft-" + kind, {"diffusion_pytorch_model.safetensors"});
  for (const int size : {256, 512})
    all[fmt::format("dit{}", size)] =
        published(fmt::format("https://dl.fbaipublicfiles.com/DiT/models/DiT-XL-2-{0}x{0}.pt", size));
  all["dit_xl_2"] = all["dit256"];
  all["vgg19"] =
      published("https://github.com/naoto0804/pytorch-AdaIN/releases/download/v0.0.0/vgg_normalised.pth");
  for (const std::string part : {"denoiser", "classifier_clean", "classifier_noised", "judge"}) {
    all["fashion_" + part] = {bundled_folder() / "fashion" / (part + ".pt")};
  }
  // These three share their names with bundled experiments, which `fetch` would take instead.
  for (const std::string name : {"imagenet64", "imagenet128", "imagenet256"})
    all[name + "_reference"] = all[name];
  for (auto& [name, file] : all) file.name = all.contains(name + "_reference") ? name + "_reference" : name;
  return all;
}

}  // namespace

bool InputFile::is_present() const {
  const auto exists = [](const fs::path& file) {
    std::error_code unreadable;
    return fs::exists(file, unreadable);
  };
  return (exists(path) || Store::find_row(path)) && std::ranges::all_of(downloads, exists, &Download::path);
}

std::string InputFile::describe_absence() const {
  std::string text = fmt::format("{}{}{} is missing", origin, origin.empty() ? "" : ": ", path.string());
  if (!downloads.empty()) text += fmt::format(". Run 'ballast fetch {}', or by hand:", name);
  for (const auto& download : downloads)
    text += fmt::format("\n  save {} as {}", download.url, download.path.string());
  return text;
}

fs::path cache_folder() { return fs::absolute(variable("BALLAST_CACHE", user_cache() / "ballast")); }

fs::path bundled_folder() {
  const auto installed = fs::read_symlink("/proc/self/exe").parent_path() / kBuild.installed_experiments;
  return fs::is_directory(installed) ? installed.lexically_normal() : kBuild.source_experiments;
}

std::optional<InputFile> find_in_catalog(const std::string& name) {
  static const auto all = catalog();
  const auto found = all.find(name);
  return found == all.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> catalog_names() {
  std::vector<std::string> names;
  for (const auto& [name, file] : catalog()) names.push_back(name);
  return names;
}

InputFile read_images(Settings& settings, const std::string& key) {
  const auto typed = settings.text(key);
  if (!typed || *typed == "none") return {};
  InputFile file = find_images(*typed, {}, settings.origin({key}));
  if (file.path.empty()) file.path = settings.path(key).value_or("");
  return file;
}

InputFile find_images(const std::string& typed, const fs::path& path, const std::string& origin) {
  static const auto sets = image_sets();
  InputFile file = (sets.contains(typed) ? find_in_catalog(typed) : std::nullopt).value_or(InputFile{path});
  file.origin = origin;
  return file;
}

std::vector<std::string> extractor_choices() {
  return {"inception",   "fashion",      "dinov2",       "dinov2-small",
          "dinov2-base", "dinov2-large", "dinov2-giant", "script"};
}

ExtractorSettings find_extractor(const std::string& name, const std::optional<fs::path>& weights,
                                 const std::string& origin) {
  // The large DINOv2 is the one that published Frechet distances use.
  const auto usual = find_in_catalog(name == "fashion"  ? "fashion_judge"
                                     : name == "dinov2" ? "dinov2-large"
                                                        : name);
  ExtractorSettings extractor{name.substr(0, name.find('-')),
                              weights ? InputFile{*weights} : usual.value_or(InputFile{})};
  if (name == "script" && !weights) throw InputError("the script extractor needs its file as its weights");
  if (fs::is_directory(extractor.weights.path)) extractor.weights.path /= "model.safetensors";
  extractor.weights.origin = origin;
  return extractor;
}

void require_present(const std::vector<InputFile>& files) {
  std::set<fs::path> seen;
  std::vector<std::string> absent;
  for (const auto& file : files) {
    if (seen.insert(file.path).second && !file.is_present()) absent.push_back(file.describe_absence());
  }
  if (!absent.empty()) throw InputError("{}", fmt::join(absent, "\n"));
}

}  // namespace ballast
