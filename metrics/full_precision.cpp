#include "metrics/full_precision.h"

#include <ATen/Context.h>

#include <mutex>

namespace ballast {
namespace {

struct Saved {
  std::mutex mutex;
  int guards = 0;
  bool convolutions = false, products = false;
} saved;

void allow_tf32(bool convolutions, bool products) {
  at::globalContext().setAllowTF32CuDNN(convolutions);
  at::globalContext().setAllowTF32CuBLAS(products);
}

}  // namespace

FullPrecision::FullPrecision() {
  const std::scoped_lock lock(saved.mutex);
  if (saved.guards == 0) {
    saved.convolutions = at::globalContext().allowTF32CuDNN();
    saved.products = at::globalContext().allowTF32CuBLAS();
    allow_tf32(false, false);
  }
  ++saved.guards;
}

FullPrecision::~FullPrecision() {
  const std::scoped_lock lock(saved.mutex);
  if (--saved.guards == 0) allow_tf32(saved.convolutions, saved.products);
}

}  // namespace ballast
