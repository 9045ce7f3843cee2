#include "tests/standin/kernels.h"

#include <boost/context/fiber.hpp>

#include <array>
#include <cstring>
#include <mutex>
#include <utility>

#include "tests/standin/device.h"

namespace ballast::standin {
namespace {

namespace context = boost::context;

constexpr unsigned kMostThreads = 1024;
/// Not a power of two, at which the stacks' tops would crowd into a few of the cache's sets.
constexpr size_t kStackBytes = (64 << 10) + 320;

/// One thread of a block. Its fibre lives on, and serves every block of every kernel.
struct Lane {
  context::fiber fibre;
  dim3 index;
  Lane* next = nullptr;  ///< In a ring of those that have not finished.
  int exchanges = 0;
  /// Two, so that a thread that is ahead does not overwrite what another has yet to read.
  std::array<double, 2> offered{};
};

/// Never destroyed, since the fibres never end. The last stands for the thread that launches.
Lane* const lanes = new Lane[kMostThreads + 1];
Lane* const launcher = lanes + kMostThreads;
Lane *running = launcher, *suspended = nullptr;
Lane* before_running = nullptr;  ///< In the ring.
const std::function<void()>* current_kernel = nullptr;

void switch_to(Lane* lane) {
  if (lane == running) return;
  suspended = std::exchange(running, lane);
  threadIdx = lane->index;
  context::fiber left = std::move(lane->fibre).resume();
  suspended->fibre = std::move(left);
}

/// Every other thread reaches its next barrier before this one goes on.
void yield() {
  before_running = running;
  switch_to(running->next);
}

context::fiber serve(context::fiber&& left) {
  suspended->fibre = std::move(left);
  while (true) {
    (*current_kernel)();
    before_running->next = running->next;
    switch_to(before_running == running ? launcher : running->next);
  }
}

void run_block(unsigned threads) {
  for (unsigned i = 0; i < threads; ++i) {
    Lane& lane = lanes[i];
    if (!lane.fibre)
      lane.fibre = context::fiber(std::allocator_arg, context::fixedsize_stack(kStackBytes), serve);
    lane.index = {i % blockDim.x, i / blockDim.x};
    lane.next = i + 1 < threads ? &lane + 1 : lanes;
    lane.exchanges = 0;
  }
  before_running = lanes + threads - 1;
  switch_to(lanes);
}

void run_grid(const std::function<void()>& kernel, dim3 grid, dim3 block) {
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  current_kernel = &kernel;
  blockDim = block;
  for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y) {
    for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) run_block(block.x * block.y);
  }
}

}  // namespace

void to_host_addresses(std::span<std::byte> arguments) {
  for (; arguments.size() >= sizeof(uint64_t); arguments = arguments.subspan(sizeof(uint64_t))) {
    uint64_t word = 0;
    std::memcpy(&word, arguments.data(), sizeof(word));
    if (is_device_address(word)) word = host_address(word);
    std::memcpy(arguments.data(), &word, sizeof(word));
  }
}

void launch(const std::function<void()>& kernel, dim3 grid, dim3 block) {
  const unsigned threads = block.x * block.y;
  TORCH_CHECK(threads > 0 && threads <= kMostThreads && grid.x > 0 && grid.y > 0 && grid.y <= 65535,
              "stand-in: a GPU refuses a launch of this size");
  if (capturing()) {
    capturing()->work.emplace_back([=] { run_grid(kernel, grid, block); });
  } else {
    count("kernel", {.launches = 1});
  }
  // In a capture too, since ATen's ops run there, and might refuse what they would find in its place.
  run_grid(kernel, grid, block);
}

void synchronize_threads() { yield(); }

double exchange_in_warp(double value, int distance) {
  const int slot = running->exchanges++ % 2;
  running->offered[slot] = value;
  yield();
  return lanes[(running - lanes) ^ distance].offered[slot];
}

}  // namespace ballast::standin
