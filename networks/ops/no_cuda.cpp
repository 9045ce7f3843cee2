#include <stdexcept>

#include "networks/ops/backend.h"

namespace ballast {

const Backend& cuda_backend(c10::ScalarType) { throw std::logic_error("built without CUDA"); }

}  // namespace ballast
