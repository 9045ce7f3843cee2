// Every ATen op on the device runs here, on CPU tensors that share its operands' memory.
#include <ATen/core/LegacyTypeDispatch.h>
#include <torch/library.h>

#include <algorithm>
#include <set>

#include "tests/standin/arithmetic.h"
#include "tests/standin/device.h"

namespace ballast::standin {
namespace {

using Names = std::set<std::string>;
using torch::jit::Stack;

/// The host needs their results, or their results' sizes.
const Names kWaiting{"aten::_local_scalar_dense", "aten::equal",    "aten::nonzero",
                     "aten::masked_select",       "aten::bincount", "aten::_unique2",
                     "aten::repeat_interleave"};
const Names kAllocating{"aten::empty", "aten::empty_strided"};
const Names kReshaping{"aten::resize_",        "aten::view",   "aten::as_strided",
                       "aten::_reshape_alias", "aten::unfold", "aten::set_"};
/// These take CPU tensors beside the device's, and copy them.
const Names kCopying{"aten::copy_", "aten::index", "aten::_index_put_impl_"};

void shape_like(const at::Tensor& tensor, const at::Tensor& model) {
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(model.sizes(), model.strides(),
                                                      std::optional(model.storage_offset()));
}

at::Tensor view_of(c10::Storage storage, const at::Tensor& model) {
  const auto key = storage.device().is_cuda() ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU;
  at::Tensor view =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(key), model.dtype());
  shape_like(view, model);
  return view;
}

c10::IValue map_tensors(const c10::IValue& value, const std::function<at::Tensor(const at::Tensor&)>& map) {
  if (value.isTensor()) return value.toTensor().defined() ? map(value.toTensor()) : value;
  if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
  c10::impl::GenericList list(value.toList().elementType());
  for (const auto& item : value.toListRef()) list.push_back(map_tensors(item, map));
  return list;
}

std::vector<at::Tensor> tensors_in(const Stack& stack) {
  std::vector<at::Tensor> all;
  for (const auto& value : stack)
    map_tensors(value, [&](const at::Tensor& tensor) { return all.emplace_back(tensor); });
  return all;
}

/// One call of an op, as it crosses to the host and back.
class Crossing {
 public:
  explicit Crossing(std::string name) : name_(std::move(name)) {}

  int64_t bytes = 0;

  c10::IValue to_host(const c10::IValue& value) {
    if (!value.isDevice() || !value.toDevice().is_cuda())
      return map_tensors(value, [this](const at::Tensor& tensor) { return operand(tensor); });
    if (value.toDevice().has_index()) device_ = value.toDevice();
    TORCH_CHECK(device_.index() < device_count(), "stand-in: there is no ", device_);
    return c10::Device(at::kCPU);
  }

  [[nodiscard]] bool came_from_host(const at::Tensor& tensor) const {
    return std::ranges::any_of(from_host_, [&](const at::Tensor& given) { return tensor.is_same(given); });
  }

  /// The op may have resized those that it writes.
  void update_operands() const {
    for (const auto& [there, here] : twins_) {
      if (there.storage().nbytes() != here.storage().nbytes()) {
        follow_resize(there.storage());
      }
      if (there.sizes() != here.sizes() || there.strides() != here.strides()) shape_like(there, here);
    }
  }

  at::Tensor to_device(const at::Tensor& result) {
    for (const auto& [there, here] : twins_) {
      if (result.is_same(here)) return there;
    }
    for (const auto& [there, here] : twins_) {
      if (result.is_alias_of(here)) return view_of(there.storage(), result);
    }
    if (came_from_host(result)) return result;
    const c10::Storage& host = result.storage();
    if (kAllocating.contains(name_)) poison(host);
    bytes += static_cast<int64_t>(result.nbytes());
    return view_of({c10::Storage::use_byte_size_t(), host.nbytes(), adopt(host, device_)}, result);
  }

 private:
  at::Tensor operand(const at::Tensor& tensor) {
    if (!tensor.is_cuda()) {
      if (kCopying.contains(name_)) {
        wait_for_device(name_);
      } else {
        TORCH_CHECK(tensor.dim() == 0, "stand-in: ", name_, " mixes a CPU tensor with the device's");
      }
      return from_host_.emplace_back(tensor);
    }
    if (twins_.empty()) device_ = tensor.device();
    TORCH_CHECK(tensor.device() == device_ || name_ == "aten::copy_", "stand-in: ", name_,
                " mixes two devices");
    if (name_.starts_with("aten::index") && tensor.scalar_type() == at::kBool && !twins_.empty())
      wait_for_device(name_);
    bytes += static_cast<int64_t>(std::min(tensor.nbytes(), tensor.storage().nbytes()));
    return twins_.emplace_back(tensor, view_of(host_storage(tensor.storage()), tensor)).second;
  }

  std::string name_;
  c10::Device device_{at::kCUDA, current_device()};
  std::vector<std::pair<at::Tensor, at::Tensor>> twins_;  ///< On the device, and on the host.
  std::vector<at::Tensor> from_host_;
};

/// With the same scalars, and into the same memory.
void run_again(const c10::OperatorHandle& op, Stack stack, const std::vector<at::Tensor>& results) {
  run_as_on_gpu(op, stack);
  const at::AutoDispatchBelowADInplaceOrView below;
  for (size_t i = 0; const auto& fresh : tensors_in(stack)) {
    if (const at::Tensor& kept = results[i++]; !kept.is_same(fresh)) kept.copy_(fresh);
  }
}

void dispatch(const c10::OperatorHandle& op, Stack* stack) {
  const std::string& name = op.schema().name();
  Stack arguments = torch::jit::pop(*stack, op.schema().arguments().size());
  Crossing crossing(name);
  for (auto& value : arguments) value = crossing.to_host(value);
  if (kWaiting.contains(name)) wait_for_device(name);
  Stack results = arguments;
  run_as_on_gpu(op, results);
  crossing.update_operands();
  for (const auto& value : results)
    stack->push_back(map_tensors(value, std::bind_front(&Crossing::to_device, &crossing)));
  if (kAllocating.contains(name) || kReshaping.contains(name)) return;
  if (!capturing()) return count(name, {.launches = 1, .bytes = crossing.bytes});

  // A kernel takes a CPU tensor's one value as a scalar.
  for (auto& value : arguments) {
    if (value.isTensor() && crossing.came_from_host(value.toTensor())) value = value.toTensor().clone();
  }
  capturing()->work.emplace_back([op, arguments, kept = tensors_in(results), bytes = crossing.bytes] {
    run_again(op, arguments, kept);
    count(op.schema().name(), {.bytes = bytes});
  });
}

TORCH_LIBRARY_IMPL(_, CUDA, all) { all.fallback(torch::CppFunction::makeFromBoxedFunction<&dispatch>()); }

// These have a form for any device, which would win over the fallback.
TORCH_LIBRARY_IMPL(aten, CUDA, aten) {
  for (const char* name : {"copy_", "_convolution", "convolution_backward", "native_layer_norm",
                           "native_group_norm", "silu_backward", "mm", "addmm", "addmm_", "bmm"})
    aten.impl(name, torch::CppFunction::makeFromBoxedFunction<&dispatch>());
}

}  // namespace
}  // namespace ballast::standin
