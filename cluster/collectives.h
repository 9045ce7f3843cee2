#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <string>

#include "cluster/binding.h"
#include "cluster/world.h"

namespace ballast {

class Transport;

/// `kAuto` is NCCL where there are several ranks and their binding suits it, and MPI otherwise.
enum class GatherChoice { kAuto, kMpi, kNccl };

/// Tensor collectives. They are tried once on construction, so that a broken fabric shows before any
/// sampling.
class Collectives {
 public:
  Collectives(World& world, const Binding& binding, GatherChoice choice);
  ~Collectives();

  /// Every rank's rows in rank order, on this rank's device. A rank without rows may pass an undefined
  /// tensor; the result is undefined if all do.
  at::Tensor gather(const at::Tensor& rows);
  /// In place, for a float32, float64 or int64 tensor.
  void sum(const at::Tensor& tensor);

  [[nodiscard]] std::string name() const { return carrier_.is_cuda() ? "NCCL" : "MPI"; }

 private:
  void probe();
  void meet();

  World& world_;
  at::Device device_, carrier_;
  std::unique_ptr<Transport> transport_;  ///< Null for a rank that is alone.
  bool probing_ = true;
};

}  // namespace ballast
