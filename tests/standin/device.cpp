#include "tests/standin/device.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <mutex>
#include <sstream>
#include <utility>

namespace ballast::standin {
namespace {

constexpr int kDevices = 2;
/// With this and the device's index in its top bits, an address is outside every process's memory.
constexpr uint64_t kTag = 0x5A50, kTagShift = 48;

struct Ledger {
  std::mutex mutex;
  std::map<std::string, Counts> counts;
  int64_t in_use = 0, peak = 0, limit = std::numeric_limits<int64_t>::max();
};

/// Never destroyed, since static tensors are freed after it would be.
Ledger& ledger() {
  static auto* const one = new Ledger;
  return *one;
}

struct Allocation {
  c10::Storage host;
  int64_t bytes;
  bool poison_when_freed;  ///< A graph may still read it, and must not find what was there.
};

void release(void* context) {
  const std::unique_ptr<Allocation> allocation(static_cast<Allocation*>(context));
  if (allocation->poison_when_freed && allocation->host.use_count() > 1) poison(allocation->host);
  const std::scoped_lock lock(ledger().mutex);
  ledger().in_use -= allocation->bytes;
}

/// All work is done when it is queued, so streams and events have nothing to do.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return c10::kCUDA; }
  c10::Device getDevice() const override { return {c10::kCUDA, current_device()}; }
  c10::Device exchangeDevice(c10::Device device) const override {
    const auto before = getDevice();
    setDevice(device);
    return before;
  }
  void setDevice(c10::Device device) const override {
    TORCH_CHECK(device.index() < device_count(), "stand-in: there is no ", device);
    uncheckedSetDevice(device);
  }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) current_device() = device.index();
  }
  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }
  c10::DeviceIndex deviceCount() const noexcept override {
    return static_cast<c10::DeviceIndex>(device_count());
  }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
  /// It waits for earlier work only, so the device does not run dry.
  void synchronizeEvent(void*) const override {
    TORCH_CHECK(!capturing(), "stand-in: the host waits for an event while a graph is captured");
  }
};

C10_REGISTER_GUARD_IMPL(CUDA, Guard)

/// Takes the settings of a whole program from its environment.
const struct Settings {
  Settings() {
    if (const char* megabytes = std::getenv("STANDIN_MEMORY_MB")) limit_memory(std::stoll(megabytes) << 20);
  }
  ~Settings() {
    if (std::getenv("STANDIN_COUNTS") == nullptr) return;
    auto counts = take_counts();
    counts["total"] = total(counts);
    for (const auto& [name, own] : counts)
      std::fprintf(stderr, "stand-in: %9ld launches %12ld bytes %6ld waits  %s\n", own.launches, own.bytes,
                   own.waits, name.c_str());
  }
} kSettings;

}  // namespace

int device_count() {
  const char* listed = std::getenv("CUDA_VISIBLE_DEVICES");
  if (listed == nullptr) return kDevices;
  // As in CUDA, the list ends at the first entry that is no device.
  std::istringstream entries(listed);
  int count = 0;
  for (int index = 0; count < kDevices && entries >> index && index >= 0 && index < kDevices;
       entries.ignore())
    ++count;
  return count;
}

c10::DeviceIndex& current_device() {
  thread_local c10::DeviceIndex index = 0;
  return index;
}

Graph*& capturing() {
  thread_local Graph* graph = nullptr;
  return graph;
}

void count(const std::string& name, const Counts& more) {
  const std::scoped_lock lock(ledger().mutex);
  Counts& own = ledger().counts[name];
  own = {own.launches + more.launches, own.bytes + more.bytes, own.waits + more.waits};
}

std::map<std::string, Counts> take_counts() {
  const std::scoped_lock lock(ledger().mutex);
  return std::exchange(ledger().counts, {});
}

Counts total(const std::map<std::string, Counts>& counts) {
  Counts sum;
  for (const auto& [name, own] : counts)
    sum = {sum.launches + own.launches, sum.bytes + own.bytes, sum.waits + own.waits};
  return sum;
}

void wait_for_device(const std::string& name) {
  TORCH_CHECK(!capturing(), "stand-in: ", name, " makes the host wait while a graph is captured");
  count(name, {.waits = 1});
}

c10::DataPtr adopt(const c10::Storage& host, c10::Device device) {
  const auto bytes = static_cast<int64_t>(host.nbytes());
  const std::scoped_lock lock(ledger().mutex);
  TORCH_CHECK_WITH(OutOfMemoryError, bytes <= ledger().limit - ledger().in_use,
                   "CUDA out of memory. Tried to allocate ", bytes, " bytes");
  ledger().peak = std::max(ledger().peak, ledger().in_use += bytes);
  if (capturing()) capturing()->pool.push_back(host);
  auto address = reinterpret_cast<uint64_t>(host.data());
  if (address != 0) address |= (kTag + device.index()) << kTagShift;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it must not be a pointer that the host can use.
  return {reinterpret_cast<void*>(address), new Allocation{host, bytes, capturing() == nullptr}, &release,
          device};
}

const c10::Storage& host_storage(const c10::Storage& on_device) {
  return static_cast<const Allocation*>(on_device.data_ptr().get_context())->host;
}

void follow_resize(const c10::Storage& on_device) {
  auto& before = *static_cast<Allocation*>(on_device.data_ptr().get_context());
  auto resized = adopt(before.host, on_device.device());
  on_device.set_nbytes(before.host.nbytes());
  before.poison_when_freed = false;
  on_device.set_data_ptr_noswap(std::move(resized));
}

bool is_device_address(uint64_t address) { return (address >> kTagShift) - kTag < kDevices; }

uint64_t host_address(uint64_t address) {
  const uint64_t tag = kTag + current_device();
  TORCH_CHECK(address >> kTagShift == tag, "stand-in: an address is not on this thread's device");
  return address ^ tag << kTagShift;
}

void poison(const c10::Storage& host) {
  if (host.nbytes() > 0) std::memset(host.mutable_data(), 0xFF, host.nbytes());
}

void limit_memory(int64_t bytes) { ledger().limit = bytes; }
int64_t memory_in_use() { return ledger().in_use; }
int64_t take_peak_memory() { return std::exchange(ledger().peak, ledger().in_use); }

}  // namespace ballast::standin

namespace at {

/// A LibTorch without CUDA leaves these hooks, the guard and the dispatch key for others to fill.
struct CUDAHooks final : CUDAHooksInterface {
  explicit CUDAHooks(CUDAHooksArgs) {}
  void init() const override {}
  bool hasCUDA() const override { return deviceCount() > 0; }
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return hasCUDA(); }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  DeviceIndex deviceCount() const override {
    return static_cast<DeviceIndex>(ballast::standin::device_count());
  }
  int getNumGPUs() const override { return ballast::standin::device_count(); }
  DeviceIndex current_device() const override { return ballast::standin::current_device(); }
  DeviceIndex getCurrentDevice() const override { return current_device(); }
  long versionCuDNN() const override { return 0; }
  const Generator& getDefaultGenerator(DeviceIndex) const override {
    return detail::getDefaultCPUGenerator();
  }
};

REGISTER_CUDA_HOOKS(CUDAHooks);

}  // namespace at
