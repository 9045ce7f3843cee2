#include <c10/cuda/CUDAStream.h>
#include <fmt/format.h>
#include <nccl.h>

#include <cstring>

#include "cluster/transport.h"

namespace ballast {
namespace {

void check(ncclResult_t result) {
  if (result == ncclSuccess) return;
  throw std::runtime_error(
      fmt::format("NCCL failed: {}. {} (NCCL_DEBUG=INFO says more; --gather mpi does without it)",
                  ncclGetErrorString(result), ncclGetLastError(nullptr)));
}

class NcclTransport final : public Transport {
 public:
  explicit NcclTransport(World& world) {
    ncclUniqueId id;
    const std::string bytes = world.from_leader([&] {
      check(ncclGetUniqueId(&id));
      return std::string(id.internal, sizeof(id.internal));
    });
    std::memcpy(id.internal, bytes.data(), sizeof(id.internal));
    world.expect_progress(
        "timed out while NCCL connected (NCCL_DEBUG=INFO says more; --gather mpi does without it)");
    check(ncclCommInitRank(&communicator_, world.size(), id, world.rank()));
  }

  // Nothing is in flight between calls, and unlike a destroy, an abort waits for no other rank.
  ~NcclTransport() override { ncclCommAbort(communicator_); }

  void fill_in(const at::Tensor& all, const std::vector<int64_t>& counts) override {
    const auto stream = c10::cuda::getCurrentCUDAStream();
    int root = 0;
    check(ncclGroupStart());
    for (const auto& part : all.split_with_sizes(counts)) {
      if (part.numel() > 0)
        check(ncclBroadcast(part.data_ptr(), part.data_ptr(), part.nbytes(), ncclUint8, root, communicator_,
                            stream));
      ++root;
    }
    check(ncclGroupEnd());
    stream.synchronize();
  }

  void sum(const at::Tensor& tensor) override {
    const auto stream = c10::cuda::getCurrentCUDAStream();
    const auto type = tensor.dtype() == at::kFloat    ? ncclFloat
                      : tensor.dtype() == at::kDouble ? ncclDouble
                                                      : ncclInt64;
    check(ncclAllReduce(tensor.data_ptr(), tensor.data_ptr(), tensor.numel(), type, ncclSum, communicator_,
                        stream));
    stream.synchronize();
  }

 private:
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

std::unique_ptr<Transport> nccl_transport(World& world) { return std::make_unique<NcclTransport>(world); }

}  // namespace ballast
