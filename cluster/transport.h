#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

#include "cluster/world.h"

namespace ballast {

/// Moves dense tensors between ranks that have just met.
class Transport {
 public:
  virtual ~Transport() = default;
  /// Each rank has filled its own `counts[rank]` consecutive rows of `all`, and gets the others'.
  virtual void fill_in(const at::Tensor& all, const std::vector<int64_t>& counts) = 0;
  virtual void sum(const at::Tensor& tensor) = 0;
};

/// For tensors on the CPU.
std::unique_ptr<Transport> mpi_transport();
/// Collective. For tensors on this thread's GPU.
std::unique_ptr<Transport> nccl_transport(World& world);

}  // namespace ballast
