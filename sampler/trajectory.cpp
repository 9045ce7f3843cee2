#include "sampler/trajectory.h"

#include <ATen/Parallel.h>

namespace ballast {
namespace {

float* values(const at::Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  TORCH_CHECK(tensor.is_contiguous(), "the update needs dense tensors");
  return tensor.data_ptr<float>();
}

}  // namespace

Trajectory::Trajectory(at::Tensor indices, at::IntArrayRef shape, uint64_t seed, const GradientRule& rule)
    : indices_(std::move(indices)) {
  const auto zeros = [&] {
    return indices_.new_zeros({indices_.size(0), shape[0], shape[1], shape[2]}, at::kFloat);
  };
  shaped_ = zeros();
  if (rule.first_moment) first_moment_ = zeros();
  if (rule.second_moment) second_moment_ = zeros();
  x_ = draw({seed});
}

void Trajectory::run(UpdateJob job, const at::Tensor& x, const at::Tensor& output) const {
  job.batch = shaped_.size(0);
  job.elements = shaped_.numel() / job.batch;
  job.indices = indices_.const_data_ptr<int64_t>();
  job.x = values(x);
  job.output = values(output);
  job.output_stride = output.defined() ? output.numel() / job.batch : 0;
  TORCH_CHECK(!output.defined() || job.output_stride >= (job.solver.learned ? 2 : 1) * job.elements,
              "the denoiser's output is too small");
  if (shaped_.is_cuda()) return run_on_gpu(job);
  at::parallel_for(0, job.batch * job.quads(), 256, [&](int64_t begin, int64_t end) {
    for (int64_t quad = begin; quad < end; ++quad) job(quad);
  });
}

void Trajectory::advance(const at::Tensor& output, const at::Tensor& gradient, EstimateWeights estimate,
                         SolverWeights solver, FilterWeights filter, Draw noise) {
  run({.gradient = values(gradient),
       .first_moment = values(first_moment_),
       .second_moment = values(second_moment_),
       .shaped = values(shaped_),
       .noise = noise,
       .estimate = estimate,
       .solver = solver,
       .filter = filter},
      output.defined() ? x_ : at::Tensor(), output);
}

const at::Tensor& Trajectory::filter(const at::Tensor& gradient, FilterWeights weights) {
  advance({}, gradient, {}, {}, weights, {});
  return shaped_;
}

void Trajectory::move(const at::Tensor& output, const at::Tensor& guidance, EstimateWeights estimate,
                      SolverWeights solver, Draw noise) {
  run({.gradient = values(guidance),
       .noise = noise,
       .estimate = estimate,
       .solver = solver,
       .filter = {.scale = 1}},
      x_, output);
}

at::Tensor Trajectory::draw(Draw noise) const {
  auto z = shaped_.new_empty(shaped_.sizes());
  run({.noise = noise}, z, {});
  return z;
}

}  // namespace ballast
