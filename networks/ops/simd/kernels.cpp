#include "networks/ops/simd/kernels.h"

#include "networks/ops/simd/multiply.h"
#include "networks/ops/simd/pack.h"
#include "networks/ops/simd/passes.h"
#include "networks/ops/simd/winograd.h"

namespace ballast::CPU_CAPABILITY {

extern const VectorKernels kKernels{kLanes,
                                    kGroup,
                                    add,
                                    normalize,
                                    gradient_sums,
                                    gradient,
                                    winograd,
                                    transform_kernels,
                                    transform_tile<Input>,
                                    transform_tile<OutputGradient>,
                                    add_outer_products,
                                    pack};

}  // namespace ballast::CPU_CAPABILITY
