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
    : indices_(std::move(indices)), next_draw_{seed} {
  const auto zeros = [&] {
    return indices_.new_zeros({indices_.size(0), shape[0], shape[1], shape[2]}, at::kFloat);
  };
  x_ = zeros();
  shaped_ = zeros();
  if (rule.first_moment) first_moment_ = zeros();
  if (rule.second_moment) second_moment_ = zeros();
  advance({}, {}, {}, {}, {});
}

void Trajectory::advance(const at::Tensor& output, const at::Tensor& gradient, EstimateWeights estimate,
                         SolverWeights solver, FilterWeights filter) {
  const int64_t batch = x_.size(0), elements = x_.numel() / batch,
                stride = output.defined() ? output.numel() / batch : 0;
  TORCH_CHECK(!output.defined() || stride >= (solver.learned ? 2 : 1) * elements,
              "the denoiser's output is too small");
  const UpdateJob job{batch,
                      elements,
                      indices_.const_data_ptr<int64_t>(),
                      values(x_),
                      values(output),
                      stride,
                      values(gradient),
                      values(first_moment_),
                      values(second_moment_),
                      values(shaped_),
                      next_draw_,
                      estimate,
                      solver,
                      filter};
  ++next_draw_.draw;
#if BALLAST_CUDA
  if (x_.is_cuda()) return run_on_gpu(job);
#endif
  at::parallel_for(0, batch * job.quads(), 256, [&](int64_t begin, int64_t end) {
    for (int64_t quad = begin; quad < end; ++quad) job(quad);
  });
}

}  // namespace ballast
