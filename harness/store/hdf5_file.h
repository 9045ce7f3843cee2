#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace ballast {

inline constexpr int kStoreFormat = 1;

/// A file of the store is there, but its contents are not what was written.
class Damaged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file of the store has gone since it was listed, because a running job has merged it into another.
class Vanished : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws an `InputError` if `version` is that of a later Ballast.
void check_format(int version, const std::filesystem::path& path);

/// An immutable HDF5 file of tensors and text attributes. Any thread may use one, and no file lock is taken.
class Hdf5File {
 public:
  explicit Hdf5File(const std::filesystem::path& path);
  ~Hdf5File();

  /// Has `fill` write a new file, which appears whole or not at all.
  static void create(const std::filesystem::path& path, const std::function<void(Hdf5File&)>& fill);

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] int64_t rows(const std::string& name) const;
  [[nodiscard]] at::Tensor read(const std::string& name, int64_t first, int64_t count) const;
  [[nodiscard]] std::string attribute(const std::string& name) const;

  /// Writes rows from `first` on. The first write makes the dataset, with `total` rows.
  void write(const std::string& name, const at::Tensor& values, int64_t first, int64_t total);
  void write(const std::string& name, const at::Tensor& values) { write(name, values, 0, values.size(0)); }
  void set_attribute(const std::string& name, const std::string& text);

 private:
  struct Open;
  explicit Hdf5File(std::unique_ptr<Open> open);
  std::unique_ptr<Open> open_;
};

}  // namespace ballast
