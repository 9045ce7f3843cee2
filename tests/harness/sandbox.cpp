#include "tests/harness/sandbox.h"

#include "formats/arrays.h"
#include "formats/image_source.h"
#include "harness/store/series.h"
#include "harness/store/store.h"

namespace ballast::test {

void write_images(const std::filesystem::path& path, const at::Tensor& images, const StateDict& extra) {
  ImagesInMemory source(images);
  write_npz(path, source, extra);
}

Sandbox::Sandbox() {
  write_fashion("reference.npz", 0, 70);
  put(folder / "small.yaml", read_text(source_path("tests/data/small.yaml")));
}

void Sandbox::write_fashion(const std::string& name, int64_t first, int64_t count) const {
  static const auto all = read_npz(source_path("experiments/fashion/reference.npz"), {"arr_0", "arr_1"});
  write_images(folder / name, all.at("arr_0").narrow(0, first, count),
               {{"arr_1", all.at("arr_1").narrow(0, first, count)}});
}

Words Sandbox::command(const Words& arguments, const Words& launcher) const {
  return Words{"-C", folder.path()} + environment + launcher + Words{BALLAST_PROGRAM} + arguments;
}

Json Sandbox::json(const Words& arguments) const {
  const Finished finished = ballast(arguments + Words{"--json"});
  TORCH_CHECK(finished.status == 0, finished);
  return Json::parse(finished.out);
}

std::string Sandbox::exported(const std::string& run, const std::string& row) const {
  const Finished finished = ballast({"export", run, "--only", row, "-o", "exported.npz"});
  TORCH_CHECK(finished.status == 0, finished);
  return read_text(folder / "exported.npz");
}

int64_t Sandbox::stored(const std::string& run) const {
  const Store store(folder / run);
  int64_t count = 0;
  for (const Json& record : store.records())
    count += Series(store.images(record["id"])).count_below(record["samples"]);
  return count;
}

std::vector<std::filesystem::path> Sandbox::files(const std::string& relative,
                                                  const std::string& part) const {
  std::vector<std::filesystem::path> found;
  std::error_code changing;
  for (std::filesystem::recursive_directory_iterator entry(folder / relative, changing), end; entry != end;
       entry.increment(changing)) {
    if (entry->is_regular_file(changing) &&
        entry->path().string().find(part, folder.path().string().size()) != std::string::npos)
      found.push_back(entry->path());
  }
  std::ranges::sort(found);
  return found;
}

void Sandbox::flip_byte(const std::filesystem::path& path, size_t offset) {
  std::string bytes = read_text(path);
  bytes.at(offset) ^= 0x10;
  put(path, bytes);
}

}  // namespace ballast::test
