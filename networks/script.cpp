#include "networks/script.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <fmt/ranges.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/version.h>

#include <algorithm>

#include "formats/error.h"
#include "formats/input_file.h"
#include "networks/resize.h"
#include "networks/script_ops.h"
#include "networks/torch_internals.h"

namespace ballast {
namespace {

void collect(const c10::IValue& value, std::vector<at::Tensor>& tensors) {
  if (value.isTensor()) {
    tensors.push_back(value.toTensor());
  } else if (value.isTuple()) {
    for (const auto& item : value.toTupleRef().elements()) collect(item, tensors);
  } else if (value.isList()) {
    for (const auto& item : value.toListRef()) collect(item, tensors);
  } else if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) collect(entry.value(), tensors);
  }
}

c10::IValue to_value(const Script::Argument& argument) {
  if (const auto* tensor = std::get_if<at::Tensor>(&argument)) return *tensor;
  if (const auto* number = std::get_if<int64_t>(&argument)) return *number;
  if (const auto* tensors = std::get_if<std::vector<at::Tensor>>(&argument)) return *tensors;
  c10::Dict<std::string, double> dict;
  for (const auto& [name, value] : std::get<std::map<std::string, double>>(argument))
    dict.insert(name, value);
  return dict;
}

std::string message_of(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return from_torch ? from_torch->what_without_backtrace() : error.what();
}

/// [to, from]. As a product, antialiased resizing has a repeatable gradient on a GPU too.
at::Tensor resizing(int64_t from, int64_t to, const at::TensorOptions& options) {
  return resized(at::eye(from, options).view({1, 1, from, from}), to, from, Kernel::kBilinear)[0][0];
}

}  // namespace

struct Script::Loaded {
  torch::jit::Module module;
  size_t required = 0, accepted = 0;
};

Script::Script(std::filesystem::path path, at::Device device) : path_(std::move(path)) {
  try {
    loaded_ = std::make_shared<Loaded>(torch::jit::load(path_.string(), device));
    const auto arguments = loaded_->module.get_method("forward").function().getSchema().arguments();
    loaded_->accepted = arguments.size() - 1;
    loaded_->required =
        std::ranges::count_if(arguments, [](const auto& one) { return !one.default_value(); }) - 1;
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const std::exception& error) {
    throw InputError(
        "{} is not a TorchScript module with a forward method that LibTorch {} can read; save one with "
        "torch.jit.save, in a PyTorch that is no newer ({})",
        path_.string(), TORCH_VERSION, printable(message_of(error)));
  }
  loaded_->module.eval();
  register_script_ops();
  if (!adapt_script(loaded_->module, device) && !device.is_cpu()) {
    throw InputError(
        "{} cannot run on a GPU: this build's LibTorch does not let Ballast turn off a script's TF32",
        path_.string());
  }
  for (const auto& parameter : loaded_->module.parameters()) parameter.set_requires_grad(false);
}

std::vector<at::Tensor> Script::operator()(const std::vector<Argument>& arguments, size_t needed) const {
  if (loaded_->accepted < needed)
    throw InputError("{}: forward takes {} arguments, but in this role it must take {}", path_.string(),
                     loaded_->accepted, needed);
  if (loaded_->required > arguments.size()) {
    throw InputError("{}: forward takes {} arguments, but in this role it gets at most {}", path_.string(),
                     loaded_->required, arguments.size());
  }
  std::vector<c10::IValue> values(std::max(loaded_->required, needed));
  std::transform(arguments.begin(), arguments.begin() + std::ssize(values), values.begin(), to_value);
  std::vector<at::Tensor> tensors;
  try {
    collect(call_as_written(loaded_->module, values), tensors);
  } catch (const std::exception& error) {
    const std::string message = message_of(error);
    // The interpreter keeps an error's text, but not its type.
    TORCH_CHECK_WITH(OutOfMemoryError, message.find("CUDA out of memory") == std::string::npos, message);
    throw InputError("{} failed: {}", path_.string(), message);
  }
  if (tensors.empty()) throw InputError("{} returns no tensor", path_.string());
  return tensors;
}

at::Tensor Script::shaped(const at::Tensor& result, at::IntArrayRef shape, const char* what) const {
  if (!std::ranges::equal(result.sizes(), shape,
                          [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; }))
    throw InputError("{} returns {}, but {} must be {}", path_.string(), result.sizes().vec(), what,
                     shape.vec());
  return result.to(at::kFloat).contiguous();
}

at::Tensor prepare_input(const at::Tensor& images, const ScriptInput& input) {
  auto x = images;
  if (input.size > 0 && (x.size(2) != input.size || x.size(3) != input.size))
    x = resizing(x.size(2), input.size, x.options())
            .matmul(x)
            .matmul(resizing(x.size(3), input.size, x.options()).t());
  std::vector<at::Tensor> channels;
  const auto count = std::max({x.size(1), std::ssize(input.mean), std::ssize(input.deviation)});
  for (int64_t channel = 0; channel < count; ++channel) {
    const double mean = input.mean[channel % input.mean.size()],
                 deviation = input.deviation[channel % input.deviation.size()];
    channels.push_back((x.narrow(1, channel % x.size(1), 1) + (1 - 2 * mean)) / (2 * deviation));
  }
  return at::cat(channels, 1);
}

}  // namespace ballast
