#include <mpi.h>

#include <numeric>

#include "cluster/transport.h"

namespace ballast {
namespace {

class MpiTransport final : public Transport {
 public:
  void fill_in(const at::Tensor& all, const std::vector<int64_t>& counts) override {
    const std::vector<int> rows(counts.begin(), counts.end());
    std::vector<int> starts(rows.size());
    std::exclusive_scan(rows.begin(), rows.end(), starts.begin(), 0);
    // Counted in rows, since the bytes may pass MPI's 32-bit counts.
    MPI_Datatype row = nullptr;
    MPI_Type_contiguous(static_cast<int>(all.nbytes() / all.size(0)), MPI_BYTE, &row);
    MPI_Type_commit(&row);
    MPI_Allgatherv(MPI_IN_PLACE, 0, row, all.data_ptr(), rows.data(), starts.data(), row, MPI_COMM_WORLD);
    MPI_Type_free(&row);
  }

  void sum(const at::Tensor& tensor) override {
    MPI_Datatype type = tensor.dtype() == at::kFloat    ? MPI_FLOAT
                        : tensor.dtype() == at::kDouble ? MPI_DOUBLE
                                                        : MPI_INT64_T;
    for (const auto& part : tensor.view(-1).split(1 << 28)) {
      MPI_Allreduce(MPI_IN_PLACE, part.data_ptr(), static_cast<int>(part.numel()), type, MPI_SUM,
                    MPI_COMM_WORLD);
    }
  }
};

}  // namespace

std::unique_ptr<Transport> mpi_transport() { return std::make_unique<MpiTransport>(); }

}  // namespace ballast
