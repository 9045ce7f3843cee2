#include "networks/ops/simd/kernels.h"

#include "networks/ops/simd/passes.h"
#include "networks/ops/simd/winograd.h"

namespace ballast::CPU_CAPABILITY {

extern const VectorKernels kKernels{kLanes, add, normalize, gradient_sums, gradient, winograd};

}  // namespace ballast::CPU_CAPABILITY
