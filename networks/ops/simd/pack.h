#pragma once

#include "networks/ops/simd/kernels.h"
#include "networks/ops/simd/vector.h"

namespace ballast::CPU_CAPABILITY {

inline void pack(const StridedBlock& block, float* dense) {
  const auto [values, rows, columns, down, across] = block;
  const bool transposed = across != 1;
  const int64_t whole_rows = transposed ? rows / kLanes * kLanes : rows,
                whole_columns = columns / kLanes * kLanes;
  if (transposed) {
    for (int64_t j = 0; j < whole_columns; j += kLanes) {
      for (int64_t i = 0; i < whole_rows; i += kLanes)
        transpose(values + j * across + i, across, dense + i * columns + j, columns);
    }
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; !transposed && j < whole_columns; j += kLanes)
      Vector::loadu(values + i * down + j).store(dense + i * columns + j);
    for (int64_t j = i < whole_rows ? whole_columns : 0; j < columns; ++j)
      dense[i * columns + j] = values[i * down + j * across];
  }
}

}  // namespace ballast::CPU_CAPABILITY
