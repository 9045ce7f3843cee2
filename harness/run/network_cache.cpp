#include "harness/run/network_cache.h"

#include <ATen/TensorOperators.h>

#include "cluster/stop.h"
#include "formats/error.h"
#include "harness/run/digests.h"
#include "networks/adm.h"

namespace ballast {
namespace {

using Family = NetworkSettings::Family;

/// The first result of a script whose first argument is `x`.
at::Tensor call(const Script& script, const NetworkSettings& settings, const at::Tensor& x,
                std::vector<Script::Argument> more, at::IntArrayRef shape) {
  more.insert(more.begin(), x);
  // A denoiser that has labels gets them, even as an optional argument.
  auto result = script.shaped(script(more, settings.config.labels > 0 ? 3 : 1)[0], shape,
                              ("that of the " + settings.section()).c_str());
  if (x.requires_grad() && !result.requires_grad()) {
    throw InputError("{} gives no gradient for its input; remove any detach or no_grad",
                     settings.weights.path.string());
  }
  return result;
}

}  // namespace

std::string network_key(const NetworkSettings& settings) {
  return settings.weights.path.string() + to_text(describe(settings));
}

void NetworkCache::expect(const Json& weights) {
  for (const Json& file : weights) stamps_[file.at("path")] = file.at("stamp");
}

template <class Network>
std::shared_ptr<const Network> NetworkCache::once(
    const NetworkSettings& settings, at::ScalarType dtype,
    const std::function<std::shared_ptr<const Network>()>& load) {
  auto& loaded = loaded_[network_key(settings) + c10::toString(dtype)];
  if (!loaded) {
    auto network = load();
    const std::string path = settings.weights.path;
    if (stamps_.contains(path) && stamps_.at(path) != file_stamp(path))
      throw std::runtime_error(path + " has changed since this job began; start it again");
    loaded = std::move(network);
  }
  return std::static_pointer_cast<const Network>(loaded);
}

template <class Network, class Config>
std::shared_ptr<const Network> NetworkCache::network(const NetworkSettings& settings, const Config& config,
                                                     at::ScalarType dtype) {
  return once<Network>(settings, dtype, [&] {
    if (random_) return std::make_shared<Network>(config, random_weights({device_, dtype}));
    const StateDict state = read_fitting_checkpoint(settings);
    const Weights::Source source = [&](const std::string& name, at::IntArrayRef) {
      carry_on();
      return state.at(name);
    };
    return std::make_shared<Network>(config, Weights(source, {device_, dtype}));
  });
}

std::shared_ptr<const Script> NetworkCache::script(const NetworkSettings& settings) {
  return once<Script>(settings, at::kFloat,
                      [&] { return std::make_shared<Script>(settings.weights.path, device_); });
}

Denoiser NetworkCache::denoiser(const NetworkSettings& settings, at::ScalarType dtype) {
  if (settings.family == Family::kAdm)
    return std::bind_front(&UNet::operator(), network<UNet>(settings, settings.config, dtype));
  if (settings.family == Family::kDit)
    return std::bind_front(&Dit::operator(), network<Dit>(settings, settings.dit(), dtype));
  return [own = script(settings), settings](const at::Tensor& x, const at::Tensor& timesteps,
                                            const at::Tensor& labels) {
    return call(*own, settings, x, {timesteps.contiguous(), labels},
                {x.size(0), settings.config.outputs, x.size(2), x.size(3)});
  };
}

Logits NetworkCache::classifier(const NetworkSettings& settings, at::ScalarType dtype) {
  if (settings.family == Family::kAdm) {
    return [adm = network<Classifier>(settings, settings.config, dtype)](const at::Tensor& images,
                                                                         const at::Tensor& timesteps) {
      return (*adm)(images, timesteps).logits;
    };
  }
  return [own = script(settings), settings](const at::Tensor& images, const at::Tensor& timesteps) {
    return call(*own, settings, prepare_input(images, settings.input), {timesteps.contiguous()},
                {images.size(0), settings.config.outputs});
  };
}

Objective NetworkCache::objective(const NetworkSettings& settings) {
  return [own = script(settings), settings](const at::Tensor& images, const Condition& condition) {
    return call(*own, settings, prepare_input(images, settings.input), {condition.labels}, {images.size(0)});
  };
}

Perceiver NetworkCache::perceiver(const NetworkSettings& settings, at::ScalarType dtype) {
  return [vgg = network<Vgg>(settings, VggConfig{settings.config.width}, dtype)](const at::Tensor& images) {
    return (*vgg)((images + 1) / 2);
  };
}

ImageMap NetworkCache::decoder(const NetworkSettings& settings, double scale, at::ScalarType dtype) {
  if (settings.family == Family::kVae) {
    return [vae = network<VaeDecoder>(settings, settings.vae, dtype), scale](const at::Tensor& latent) {
      return (*vae)(latent / scale);
    };
  }
  return [own = script(settings), settings, scale](const at::Tensor& latent) {
    const AdmConfig& image = settings.config;
    return call(*own, settings, latent / scale, {},
                {latent.size(0), image.channels, image.image_size, image.image_size});
  };
}

std::function<at::Tensor(const RuleInput&)> NetworkCache::rule(const RuleSettings& settings) {
  return [own = script(settings.script), parameters = settings.parameters](const RuleInput& input) {
    const Level& level = input.schedule[input.step];
    const std::map<std::string, double> schedule{{"steps", input.schedule.size()},
                                                 {"timestep", level.timestep},
                                                 {"alpha_bar", level.alpha_bar},
                                                 {"next_alpha_bar", level.next_alpha_bar},
                                                 {"beta", level.beta()}};
    // Copies, since the rule may keep them in its state, and the sampler overwrites its own.
    const Tensors results = (*own)({input.gradient, input.x.clone(), input.estimate.clone(),
                                    static_cast<int64_t>(input.step + 1), schedule, input.state, parameters});
    input.state.assign(results.begin() + 1, results.end());
    return own->shaped(results[0], input.x.sizes(), "the guidance");
  };
}

}  // namespace ballast
