// The stand-in itself: each fault that it is there to catch is planted, and must show.
#include "tests/standin/standin.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <gmock/gmock.h>

#include <limits>

#include "networks/weights.h"
#include "sampler/guided_diffusion.h"
#include "tests/standin/cuda_api.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

using testing::HasSubstr;

const at::Device kGpu(at::kCUDA, 0);

class Standin : public testing::Test {
 protected:
  void SetUp() override {
    if (standin::device_count() < 2) GTEST_SKIP() << "CUDA_VISIBLE_DEVICES hides the stand-in's devices";
  }
};

/// Four steps of a toy denoiser, guided by `objective`.
at::Tensor sample(const std::function<at::Tensor(const at::Tensor&)>& objective, bool graph) {
  const auto denoiser = [](const at::Tensor& x, const at::Tensor&, const at::Tensor&) { return x.tanh(); };
  const Guide guide = objective_guide(
      [&](const at::Tensor& images, const Condition&) { return objective(images).sum({1, 2, 3}); });
  const Probe probe = make_probe(denoiser, guide, Guidance::kClean);
  const Process process{.shape = {1, 3, 3},
                        .schedule = make_schedule(linear_betas(1000), "4"),
                        .prediction = Prediction::kClean,
                        .solver = {.variance = Variance::kFixedLarge}};
  return GuidedDiffusion(process, {graph ? replayed(probe, kGpu) : probe}, kGpu)
      .sample(make_batch(0, 2, {}, 0), {})
      .cpu();
}

std::string error_of(const std::function<void()>& action) {
  return message_of<c10::Error>(std::cref(action));
}

TEST_F(Standin, ASoundStepReplaysAsItRuns) {
  const auto square = [](const at::Tensor& images) { return images.square(); };
  const auto eager = sample(square, false);
  standin::take_counts();
  EXPECT_TRUE(sample(square, true).equal(eager));
  const auto counts = standin::take_counts();
  EXPECT_EQ(counts.at("graph").launches, 4);
  EXPECT_EQ(counts.at("kernel").launches, 5);
  EXPECT_GT(standin::total(counts).bytes, 0);
}

TEST_F(Standin, CatchesACpuTensorInAGuide) {
  EXPECT_THAT(error_of([] {
                sample([](const at::Tensor& images) { return images.matmul(at::ones({3, 3})); }, false);
              }),
              HasSubstr("mixes a CPU tensor"));
}

TEST_F(Standin, CatchesAWaitInAStep) {
  const auto waiting = [](const at::Tensor& images) { return images * images.max().item<double>(); };
  EXPECT_THAT(error_of([&] { sample(waiting, true); }), HasSubstr("wait while a graph is captured"));
  standin::take_counts();
  sample(waiting, false);
  EXPECT_EQ(standin::take_counts().at("aten::_local_scalar_dense").waits, 4);
}

TEST_F(Standin, FreezesAScalarIntoAGraph) {
  const auto growing = [](bool graph) {
    int calls = graph ? -1 : 0;  // A capture follows one trial.
    return sample([&](const at::Tensor& images) { return images * ++calls; }, graph);
  };
  EXPECT_FALSE(growing(true).equal(growing(false)));
}

TEST_F(Standin, SpoilsWhatAGraphReadsAfterItIsFreed) {
  auto weight = at::ones(3, kGpu);
  const Probe probe = replayed([&](const Tensors& inputs) { return Tensors{inputs[0] * weight}; }, kGpu);
  EXPECT_EQ(probe({at::ones(3, kGpu)})[0].sum().item<float>(), 3);
  weight.reset();
  EXPECT_TRUE(probe({at::ones(3, kGpu)})[0].isnan().all().item<bool>());
}

struct Reversal {
  float* values;
  int last;
  bool synchronize;
};

__global__ void reverse(const Reversal job) {
  __shared__ std::array<float, 33> tile;
  tile[threadIdx.x] = job.values[threadIdx.x];
  if (job.synchronize) __syncthreads();
  job.values[threadIdx.x] = tile[job.last - threadIdx.x];
}

TEST_F(Standin, ShowsAKernelsWrongIndexOrMissingBarrier) {
  const auto reverses = [](const std::string& name, int last, bool synchronize) {
    const auto values = pattern(name, 32), there = values.to(kGpu);
    const cudaLaunchConfig_t config{.blockDim = 32};
    cudaLaunchKernelEx(&config, reverse, Reversal{there.data_ptr<float>(), last, synchronize});
    return there.cpu().equal(values.flip(0));
  };
  EXPECT_TRUE(reverses("a", 31, true));
  EXPECT_FALSE(reverses("b", 32, true));
  EXPECT_FALSE(reverses("c", 31, false));
}

TEST_F(Standin, RefusesMixedDevicesAndTypesAndAHostsRead) {
  const auto x = at::ones({2, 2}, kGpu);
  EXPECT_THAT(error_of([&] { (void)x.mm(x.to(at::Device(at::kCUDA, 1))); }), HasSubstr("two devices"));
  EXPECT_THAT(error_of([&] { (void)x.mm(x.to(at::kHalf)); }), HasSubstr("mixes types"));
  EXPECT_TRUE(at::empty(3, kGpu).isnan().all().item<bool>());
  EXPECT_DEATH(std::cerr << *x.const_data_ptr<float>(), "");
}

TEST_F(Standin, RoundsToTf32UnlessThatIsTurnedOff) {
  const auto x = pattern("x", {1, 8, 5, 5}), weight = pattern("weight", {8, 8, 3, 3});
  const auto error = [&] {
    return relative_error(at::conv2d(x.to(kGpu), weight.to(kGpu)), at::conv2d(x, weight));
  };
  at::globalContext().setAllowTF32CuDNN(true);
  EXPECT_GT(error(), 1e-4);
  configure_arithmetic(true);
  EXPECT_EQ(error(), 0);
}

TEST_F(Standin, RunsOutOfMemoryWhenToldTo) {
  standin::limit_memory(standin::memory_in_use() + 1000);
  for (int again = 0; again < 3; ++again) EXPECT_NO_THROW(at::empty(250, kGpu));
  EXPECT_THROW(at::empty(251, kGpu), c10::OutOfMemoryError);
  standin::limit_memory(std::numeric_limits<int64_t>::max());
}

}  // namespace
}  // namespace ballast::test
