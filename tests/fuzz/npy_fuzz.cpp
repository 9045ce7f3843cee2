#include "formats/array_images.h"
#include "formats/arrays.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/memory_file.h"

void ballast::fuzz(std::string_view bytes) {
  const auto path = memory_file(bytes);
  if (!is_zip(bytes)) read_npy(path);
  const auto images = is_zip(bytes) ? open_npz_images(path, ZipArchive(path)) : open_npy_images(path);
  images->read(images->size() / 2, images->size() - images->size() / 2);
}
