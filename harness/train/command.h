#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/run/job.h"

namespace ballast {

struct TrainOptions {
  std::string recipe;  ///< A file or a bundled name.
  std::vector<std::string> overrides;
  std::filesystem::path out;  ///< Empty: runs/ and the recipe's name.
  JobOptions job;
  double time_limit = 0;  ///< In seconds. 0: none.
  double save_seconds = 300;
  bool accept_data_change = false, dry_run = false, json = false;
};

/// Returns the exit status, or throws.
int train_command(const TrainOptions& options);

}  // namespace ballast
