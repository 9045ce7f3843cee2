#pragma once

namespace torch::jit {
struct Module;
}

namespace ballast {

/// Sends a module's ordinary 3x3 convolutions and linear layers to the CPU kernels of Ballast's own networks.
/// What does not suit them goes to ATen as before. Call it before the module first runs.
void use_own_kernels(const torch::jit::Module& module);

}  // namespace ballast
