#pragma once

namespace ballast {

/// Turns TF32 off while it lives. The switches belong to the process, so the last guard to end restores them.
class FullPrecision {
 public:
  FullPrecision();
  FullPrecision(const FullPrecision&) = delete;
  FullPrecision& operator=(const FullPrecision&) = delete;
  ~FullPrecision();
};

}  // namespace ballast
