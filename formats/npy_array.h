#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <string>

#include "formats/npy_header.h"
#include "formats/zip_archive.h"

namespace ballast {

/// An npy file or a member of an npz file, of which only the header has been read.
class NpyArray {
 public:
  explicit NpyArray(std::unique_ptr<ByteStream> stream);
  /// An array of another format, whose own header says the same things.
  NpyArray(std::unique_ptr<ByteStream> stream, NpyHeader header)
      : stream_(std::move(stream)), header_(std::move(header)) {}
  [[nodiscard]] const NpyHeader& header() const { return header_; }

  at::Tensor read_all();

  /// Entries [first, first + count) of the first axis. In Fortran order they are strewn over the whole array.
  at::Tensor read_rows(int64_t first, int64_t count);

  /// Elements [first, first + count) in the order in which they are stored.
  at::Tensor read_flat(int64_t first, int64_t count);

 private:
  [[nodiscard]] at::Tensor allocate(int64_t count) const;
  void read_into(char* destination, int64_t first, int64_t count);

  std::unique_ptr<ByteStream> stream_;
  NpyHeader header_;
};

/// The arrays of an npz file by name, which is the member's without ".npy".
std::map<std::string, ZipArchive::Member> npz_members(const ZipArchive& archive);

}  // namespace ballast
