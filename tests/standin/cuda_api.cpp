#include "tests/standin/cuda_api.h"

#include <mpi.h>

#include <set>

namespace {

using ballast::standin::Graph;

std::set<const Graph*>& live_graphs() {
  static auto* const graphs = new std::set<const Graph*>;
  return *graphs;
}

void poison_pool(const Graph& graph) { std::ranges::for_each(graph.pool, ballast::standin::poison); }

void* buffer_of(const void* from, void* to) {
  TORCH_CHECK(from == to, "stand-in: its NCCL works in place only");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address was a pointer before it was tagged.
  return reinterpret_cast<void*>(ballast::standin::host_address(reinterpret_cast<uint64_t>(to)));
}

MPI_Datatype in_mpi(ncclDataType_t type) {
  return std::array{MPI_UINT8_T, MPI_FLOAT, MPI_DOUBLE, MPI_INT64_T}[type];
}

}  // namespace

namespace at::cuda {

const cudaDeviceProp* getCurrentDeviceProperties() {
  thread_local cudaDeviceProp properties;
  properties.uuid.bytes = {static_cast<char>(c10::cuda::current_device())};
  return &properties;
}

CUDAGraph::CUDAGraph() { live_graphs().insert(&graph_); }
CUDAGraph::~CUDAGraph() { live_graphs().erase(&graph_); }

void CUDAGraph::capture_begin(MempoolId_t, cudaStreamCaptureMode) { ballast::standin::capturing() = &graph_; }

void CUDAGraph::capture_end() {
  ballast::standin::capturing() = nullptr;
  // A real capture computes nothing.
  poison_pool(graph_);
}

void CUDAGraph::replay() {
  // Graphs share their memory, so a replay may overwrite the results of any other.
  for (const Graph* graph : live_graphs()) {
    if (graph != &graph_) poison_pool(*graph);
  }
  for (const auto& work : graph_.work) work();
  ballast::standin::count("graph", {.launches = 1});
}

}  // namespace at::cuda

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t, cudaStream_t) {
  MPI_Bcast(buffer_of(from, to), static_cast<int>(count), in_mpi(type), root, MPI_COMM_WORLD);
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t,
                           ncclComm_t, cudaStream_t) {
  if (count > 0)
    MPI_Allreduce(MPI_IN_PLACE, buffer_of(from, to), static_cast<int>(count), in_mpi(type), MPI_SUM,
                  MPI_COMM_WORLD);
  return ncclSuccess;
}
