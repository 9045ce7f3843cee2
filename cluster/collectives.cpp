#include "cluster/collectives.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <fmt/ranges.h>

#include <iterator>
#include <numeric>
#include <sstream>

#include "cluster/launch.h"
#include "cluster/stop.h"
#include "cluster/transport.h"

namespace ballast {

Collectives::Collectives(World& world, const Binding& binding, GatherChoice choice)
    : world_(world), device_(binding.device), carrier_(at::kCPU) {
  if (choice == GatherChoice::kNccl && !device_.is_cuda()) throw LaunchError("--gather nccl needs GPUs");
  if (choice == GatherChoice::kNccl ||
      (choice == GatherChoice::kAuto && world.size() > 1 && binding.suits_nccl)) {
    carrier_ = device_;
    transport_ = nccl_transport(world);
  } else if (world.size() > 1) {
    transport_ = mpi_transport();
  }
  probe();
}

Collectives::~Collectives() = default;

void Collectives::probe() {
  const int64_t ranks = world_.size(), rank = world_.rank();
  const auto gathered = gather(at::arange(2 * rank, 2 * rank + 2, at::kLong));
  sum(gathered);
  pulse();
  probing_ = false;
  if (!gathered.cpu().equal(at::arange(0, 2 * ranks * ranks, ranks, at::kLong))) {
    throw std::runtime_error(name() + " returned wrong values in a trial collective");
  }
}

void Collectives::meet() {
  world_.meet();
  if (probing_)
    world_.expect_progress(
        fmt::format("timed out in a trial {} collective (--gather chooses the other)", name()));
}

at::Tensor Collectives::gather(const at::Tensor& rows) {
  if (!transport_) return rows.defined() ? rows.to(device_) : rows;
  // Each rank tells its type, then its shape.
  const auto own = rows.defined() ? fmt::format("{} {}", static_cast<int>(rows.scalar_type()),
                                                fmt::join(rows.sizes(), " "))
                                  : "";
  std::vector<int64_t> counts, known;
  for (const auto& text : world_.from_all(own)) {
    std::istringstream words(text);
    const std::vector<int64_t> told(std::istream_iterator<int64_t>(words), {});
    counts.push_back(told.empty() ? 0 : told[1]);
    if (!told.empty()) known = told;
  }
  if (known.empty()) return {};
  known[1] = std::reduce(counts.begin(), counts.end());
  const auto all = at::empty(at::IntArrayRef(known).slice(1),
                             at::device(carrier_).dtype(static_cast<at::ScalarType>(known[0])));
  if (rows.defined()) all.split_with_sizes(counts)[world_.rank()].copy_(rows);
  meet();
  if (all.numel() > 0) transport_->fill_in(all, counts);
  return all.to(device_);
}

void Collectives::sum(const at::Tensor& tensor) {
  if (!transport_) return;
  const auto carried = tensor.to(carrier_).contiguous();
  meet();
  transport_->sum(carried);
  if (!carried.is_same(tensor)) tensor.copy_(carried);
}

}  // namespace ballast
