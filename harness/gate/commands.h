// Each returns the exit status, or throws.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/gate/rule.h"

namespace ballast {

struct CompareOptions {
  std::filesystem::path baseline, run;
  std::filesystem::path junit, markdown;  ///< Empty: not written.
  std::vector<std::string> only;
  RuleOptions rule;
  bool json = false, accept = false;
};
int compare_command(const CompareOptions& options);
/// Makes the baseline file hold the run's rows. Nothing else ever writes one.
int accept_command(const CompareOptions& options);

struct HistoryOptions {
  std::filesystem::path run;  ///< Empty: nothing is recorded.
  std::filesystem::path file = "results/history.jsonl", plot;
  std::string commit;
  std::vector<std::string> only;
  RuleOptions rule;
  bool json = false;
};
int history_command(const HistoryOptions& options);

}  // namespace ballast
