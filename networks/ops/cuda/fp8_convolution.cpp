// An FP8 convolution through cuDNN's graph interface, since ATen has none.
#include <ATen/cudnn/Handle.h>
#include <ATen/ops/full.h>

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "networks/ops/narrow.h"

namespace ballast {
namespace {

void check(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> cause{};
  cudnnGetLastErrorString(cause.data(), cause.size());
  TORCH_CHECK(false, "cuDNN's FP8 convolution failed with ", cudnnGetErrorString(status), ": ", cause.data());
}

/// One of cuDNN's objects. It keeps alive those that it refers to.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t made = nullptr;
    check(cudnnBackendCreateDescriptor(type, &made));
    handle_.reset(made, cudnnBackendDestroyDescriptor);
  }

  [[nodiscard]] cudnnBackendDescriptor_t get() const {
    return static_cast<cudnnBackendDescriptor_t>(handle_.get());
  }

  template <class Value>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  const std::vector<Value>& values) {
    check(cudnnBackendSetAttribute(get(), name, type, std::ssize(values),
                                   static_cast<const void*>(values.data())));
    return *this;
  }
  Descriptor& numbers(cudnnBackendAttributeName_t name, const std::vector<int64_t>& values) {
    return set(name, CUDNN_TYPE_INT64, values);
  }
  Descriptor& type(cudnnBackendAttributeName_t name, cudnnDataType_t value) {
    return set(name, CUDNN_TYPE_DATA_TYPE, std::vector{value});
  }
  Descriptor& refer(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& others) {
    std::vector<cudnnBackendDescriptor_t> handles;
    handles.reserve(others.size());
    for (const auto& other : others) handles.push_back(parts_.emplace_back(other).get());
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles);
  }
  Descriptor& on_this_stream(cudnnBackendAttributeName_t name) {
    return set(name, CUDNN_TYPE_HANDLE, std::vector{at::native::getCudnnHandle()});
  }
  Descriptor finish() {
    check(cudnnBackendFinalize(get()));
    return *this;
  }

 private:
  std::vector<Descriptor> parts_;
  std::shared_ptr<void> handle_;
};

enum Operand : int64_t { kInput, kWeight, kGain, kOutput, kSums };

/// A dense [N, H, W, C] tensor, which cuDNN lists as N, C, H, W.
Descriptor tensor(Operand operand, at::IntArrayRef shape, cudnnDataType_t type) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .type(CUDNN_ATTR_TENSOR_DATA_TYPE, type)
      .numbers(CUDNN_ATTR_TENSOR_UNIQUE_ID, {operand})
      .numbers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
      .numbers(CUDNN_ATTR_TENSOR_DIMENSIONS, {shape[0], shape[3], shape[1], shape[2]})
      .numbers(CUDNN_ATTR_TENSOR_STRIDES, {shape[1] * shape[2] * shape[3], 1, shape[2] * shape[3], shape[3]})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, std::vector{static_cast<char>(operand == kSums)})
      .finish();
}

std::vector<Descriptor> operations(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& out) {
  const auto sums = tensor(kSums, out.sizes(), CUDNN_DATA_FLOAT);
  const auto input = tensor(kInput, x.sizes(),
                            x.scalar_type() == at::kFloat8_e5m2 ? CUDNN_DATA_FP8_E5M2 : CUDNN_DATA_FP8_E4M3);
  // With exact float32 sums, FP8 is hardly faster than fp16.
  const auto shape = Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                         .type(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FAST_FLOAT_FOR_FP8)
                         .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                              std::vector{CUDNN_CROSS_CORRELATION})
                         .numbers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
                         .numbers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {1, 1})
                         .numbers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {1, 1})
                         .numbers(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1})
                         .numbers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {1, 1})
                         .finish();
  const auto times =
      Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
          .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, std::vector{CUDNN_POINTWISE_MUL})
          .type(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_DATA_FLOAT)
          .finish();
  return {Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
              .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, {input})
              .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                     {tensor(kWeight, weight.sizes(), CUDNN_DATA_FP8_E4M3)})
              .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, {sums})
              .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, {shape})
              .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, std::vector{1.F})
              .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, std::vector{0.F})
              .finish(),
          Descriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
              .refer(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {times})
              .refer(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {sums})
              .refer(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {tensor(kGain, {1, 1, 1, 1}, CUDNN_DATA_FLOAT)})
              .refer(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {tensor(kOutput, out.sizes(), CUDNN_DATA_HALF)})
              .finish()};
}

/// The first of the heuristics' engines that builds. Nothing is timed, so every run picks the same.
Descriptor make_plan(const std::vector<Descriptor>& steps) {
  const auto graph = Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                         .on_this_stream(CUDNN_ATTR_OPERATIONGRAPH_HANDLE)
                         .refer(CUDNN_ATTR_OPERATIONGRAPH_OPS, steps)
                         .finish();
  const auto heuristics =
      Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
          .refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, std::vector{CUDNN_HEUR_MODE_A})
          .finish();
  std::array<cudnnBackendDescriptor_t, 32> handles{};
  std::vector<Descriptor> engines;
  for (auto& handle : handles) handle = engines.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get();
  int64_t found = 0;
  check(cudnnBackendGetAttribute(heuristics.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                 CUDNN_TYPE_BACKEND_DESCRIPTOR, handles.size(), &found,
                                 static_cast<void*>(handles.data())));
  for (int64_t i = 0; i < std::min(found, std::ssize(engines)); ++i) {
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.on_this_stream(CUDNN_ATTR_EXECUTION_PLAN_HANDLE)
        .refer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {engines[i]});
    if (cudnnBackendFinalize(plan.get()) == CUDNN_STATUS_SUCCESS) return plan;
  }
  TORCH_CHECK(false, "cuDNN has no FP8 convolution for this GPU and these sizes; use precision=fp16");
}

/// Layers of the same sizes share a plan, since building one compiles a kernel.
const Descriptor& plan_for(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& out) {
  // Never destroyed: at exit, CUDA may be gone first.
  static auto& plans = *new std::map<std::vector<int64_t>, Descriptor>;
  auto key = x.sizes().vec();
  key.insert(key.end(), {weight.size(0), static_cast<int64_t>(x.scalar_type())});
  const auto found = plans.find(key);
  return found != plans.end() ? found->second
                              : plans.emplace(key, make_plan(operations(x, weight, out))).first->second;
}

}  // namespace

MapFunction cudnn_fp8_convolution(const at::Tensor& weight, float gain, at::ScalarType input_type) {
  return [weight, input_type,
          factor = at::full({1}, gain, weight.options().dtype(at::kFloat))](const at::Tensor& wide) {
    const auto x = wide.contiguous().to(input_type);
    auto out = wide.new_empty({x.size(0), x.size(1), x.size(2), weight.size(0)});
    const Descriptor& plan = plan_for(x, weight, out);
    int64_t bytes = 0, count = 0;
    check(cudnnBackendGetAttribute(plan.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                                   &count, &bytes));
    const auto workspace = x.new_empty({bytes}, at::kByte);
    const auto pointers =
        Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
            .numbers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {kInput, kWeight, kGain, kOutput})
            .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                 std::vector{x.data_ptr(), weight.data_ptr(), factor.data_ptr(), out.data_ptr()})
            .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, std::vector{workspace.data_ptr()})
            .finish();
    check(cudnnBackendExecute(at::native::getCudnnHandle(), plan.get(), pointers.get()));
    return out;
  };
}

}  // namespace ballast
