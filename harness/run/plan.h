#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cluster/binding.h"
#include "harness/common/json.h"
#include "harness/experiment/experiment.h"
#include "harness/store/store.h"

namespace ballast {

struct ResumeOptions {
  bool fresh = false;        ///< Set the rows' samples aside and start again.
  bool accept_code = false;  ///< Go on with samples that other sampling code made.
};

/// By id, whether the rows that a job has identified so far are deterministic.
using Claims = std::map<std::string, bool>;

/// Identifies a row, and settles its batch and precision against what `store` holds. The result is the row's
/// record, as docs/store.md describes it. Nothing is written.
Json identify_row(const RowSettings& row, const Store& store, const Binding& binding,
                  const ResumeOptions& options, const Claims& claims = {});

bool has_samples(const Store& store, const std::string& id);

/// Whether the row has samples, and this build's sampling code has neither made nor accepted them.
bool made_by_other_code(const Store& store, const std::string& id);

/// Checks that every file is there and that the weights fit their networks.
void check_inputs(const Experiment& experiment);

/// Their records. Refuses to continue what other sampling code made, unless `options` allow it.
Json identify_rows(const std::vector<RowSettings>& rows, const Store& store, const Binding& binding,
                   const ResumeOptions& options);

/// A row's settings together with what its record has settled.
struct PlannedRow {
  RowSettings settings;
  Json record;
  int64_t batch;
  at::ScalarType precision;
  std::filesystem::path images, activations;  ///< The latter is empty without a reference.
  std::filesystem::path redone;

  [[nodiscard]] int64_t units() const { return (settings.samples + batch - 1) / batch; }
};

std::vector<PlannedRow> planned_rows(const std::vector<RowSettings>& rows, const Json& records,
                                     const Store& store);

/// Writes their records, and what each row's samples have in common.
void enter_rows(const std::vector<PlannedRow>& rows, const Store& store, const ResumeOptions& options);

/// The part of a record that says how a row is scored.
Json describe_scoring(const ScoringSettings& scoring);
ScoringSettings scoring_of(const Json& record);

/// Names an extractor's weights and code, and so its activations.
std::string extractor_key(const ExtractorSettings& extractor);

}  // namespace ballast
