#include <fmt/ranges.h>

#include <atomic>

#include "cluster/stop.h"
#include "formats/download.h"
#include "formats/error.h"
#include "harness/commands/commands.h"
#include "harness/common/spelling.h"
#include "harness/experiment/document.h"
#include "harness/run/display.h"
#include "harness/run/progress.h"

namespace ballast {
namespace {

/// The experiment of that name, which has a reference of the same name, comes first.
std::vector<InputFile> files_for(const ExperimentChoice& wanted) {
  const auto bundled = bundled_experiments();
  if (std::filesystem::is_regular_file(wanted.name) || std::ranges::count(bundled, wanted.name) > 0)
    return load_experiment(wanted).inputs();
  if (std::ranges::count(extractor_choices(), wanted.name) > 0)
    return {find_extractor(wanted.name, {}, "").weights};
  if (const auto file = find_in_catalog(wanted.name)) return {*file};
  auto names = catalog_names();
  names.insert(names.end(), bundled.begin(), bundled.end());
  throw InputError("'{}' is no experiment and no published file; did you mean {}? The files are {}",
                   wanted.name, nearest(wanted.name, names), fmt::join(catalog_names(), ", "));
}

}  // namespace

void fetch(const InputFile& file) {
  for (const auto& [url, path, sha256] : file.downloads) {
    std::atomic<int64_t> done = 0, total = 0;
    const Progress progress("fetching " + path.filename().string(), "MB",
                            [&] { return Progress::Count{done / 1'000'000, total / 1'000'000}; });
    const bool finished = download(url, path, sha256, [&](int64_t bytes, int64_t size) {
      done = bytes;
      total = size;
      return !stop_requested();
    });
    if (!finished) throw Stopped();
  }
}

int fetch_command(const ExperimentChoice& wanted) {
  catch_stop_signals();
  const auto files = files_for(wanted);
  int status = kDone;
  for (const auto& file : files) try {
      fetch(file);
      if (file.is_present()) print(file.path.string() + "\n");
    } catch (const DownloadError& error) {
      fmt::print(stderr, "ballast: {}\n", error.what());
      status = kFailed;
    }
  // What is left is a user's own file, which nothing can download.
  if (status == kDone) require_present(files);
  return status;
}

}  // namespace ballast
