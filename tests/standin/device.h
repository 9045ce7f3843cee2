// The stand-in's state, which its ops, kernels and libraries share.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <string>
#include <vector>

#include "tests/standin/standin.h"

namespace ballast::standin {

/// Two, or as many of those as CUDA_VISIBLE_DEVICES lists.
int device_count();
/// This thread's.
c10::DeviceIndex& current_device();

void count(const std::string& name, const Counts& more);
/// Counts a wait, or fails within a capture.
void wait_for_device(const std::string& name);

/// Device memory is the host's, under an address that the host cannot follow.
c10::DataPtr adopt(const c10::Storage& host, c10::Device device);
/// After `host_storage(on_device)` has been resized.
void follow_resize(const c10::Storage& on_device);
const c10::Storage& host_storage(const c10::Storage& on_device);
bool is_device_address(uint64_t address);
/// Fails unless `address` is on this thread's device.
uint64_t host_address(uint64_t address);
/// Fills it with NaN, or with -1 for integers.
void poison(const c10::Storage& host);
int64_t take_peak_memory();

/// What was queued during a capture, with its scalars and addresses as they were then.
struct Graph {
  std::vector<std::function<void()>> work;
  std::vector<c10::Storage> pool;
};
/// This thread's, or null.
Graph*& capturing();

}  // namespace ballast::standin
