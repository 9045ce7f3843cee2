#pragma once

namespace ballast {

/// Defines ballast::linear, conv2d and convolution for scripts on a CPU. They take what ATen's take, and send
/// ordinary 3x3 convolutions and linear layers to the kernels of Ballast's own networks, and the rest to
/// ATen.
void register_script_ops();

}  // namespace ballast
