#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace ballast::standin {

/// Runs an op on CPU tensors, but rounds and refuses as a GPU would. Its results replace its arguments.
void run_as_on_gpu(const c10::OperatorHandle& op, torch::jit::Stack& stack);

}  // namespace ballast::standin
