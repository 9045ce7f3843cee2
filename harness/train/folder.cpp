#include "harness/train/folder.h"

#include <ATen/ops/from_blob.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "formats/atomic_file.h"
#include "formats/checkpoint_writer.h"
#include "formats/error.h"
#include "harness/common/json_changes.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

/// "key was a, and is b" for each, with dotted keys.
void list_changes(const Json& saved, const Json& wanted, std::vector<std::string>& changes) {
  const auto shown = [](const Json& value) {
    return value.is_null() ? "unset" : value.is_object() ? "set" : to_text(value);
  };
  for_each_change(saved, wanted, [&](const std::string& key, const Json& before, const Json& now) {
    changes.push_back(fmt::format("{} was {}, and is {}", key, shown(before), shown(now)));
  });
}

std::string format_log(const Trainer& trainer) {
  constexpr int64_t kMostLines = 1000;
  const int64_t steps = trainer.steps_done(), window = (steps + kMostLines - 1) / kMostLines;
  std::string text = fmt::format("step,{}\n", fmt::join(trainer.columns(), ","));
  for (int64_t first = 0; first < steps; first += window) {
    const auto means = trainer.history().slice(0, first, first + window).mean(0);
    text += fmt::format("{},{:.6g}\n", std::min(first + window, steps),
                        fmt::join(std::span(means.const_data_ptr<float>(), means.numel()), ","));
  }
  return text;
}

}  // namespace

Json TrainingFolder::record() const {
  if (!fs::exists(state())) {
    if (!fs::exists(weights())) return nullptr;
    throw InputError("{} exists, without a state.pt to continue from; choose another --out",
                     weights().string());
  }
  const StateDict saved = read_checkpoint(state(), {.prefix = "record."});
  const auto text = saved.begin()->second.to(at::kByte).contiguous();
  const auto* start = text.const_data_ptr<uint8_t>();
  Json json = Json::parse(start, start + text.numel(), nullptr, false);
  if (!json.contains("settings"))
    throw InputError("{} was not written by ballast train; choose another --out", state().string());
  return json;
}

void TrainingFolder::check_continues(const Json& saved, const Json& wanted) const {
  if (saved.is_null()) return;
  std::vector<std::string> changes;
  list_changes(saved.at("settings"), wanted.at("settings"), changes);
  if (!changes.empty()) {
    throw InputError(
        "{} was trained with other settings: {}. Give the old ones to continue, or choose another --out",
        root_.string(), fmt::join(changes, "; "));
  }
  if (saved.at("steps_done") > wanted.at("steps")) {
    throw InputError("{} is already at step {}; give at least that many steps, or choose another --out",
                     root_.string(), saved.at("steps_done").get<int64_t>());
  }
}

void TrainingFolder::prepare(const Json& saved, int64_t steps) const {
  for (const auto& entry : std::vector(fs::directory_iterator(root_), {})) {
    const std::string name = entry.path().filename();
    const bool ours =
        std::ranges::any_of(std::array{"state.pt.", "weights.pt.", "training.json.", "log.csv."},
                            [&](const char* start) { return name.starts_with(start); });
    if (ours && name.find(kUnfinishedSuffix) != std::string::npos) fs::remove(entry);
  }
  if (saved.is_null() || saved.at("steps_done") == steps || !fs::exists(weights())) return;
  fs::rename(weights(), root_ / fmt::format("weights-{}.pt", saved.at("steps_done").get<int64_t>()));
}

void TrainingFolder::save(const Trainer& trainer, const Json& record) const {
  StateDict tensors = trainer.state();
  std::string text = to_text(record);
  tensors["record.json"] = at::from_blob(text.data(), std::ssize(text), at::kByte);
  write_checkpoint(state(), tensors);
  write_record(record);
  write_file(root_ / "log.csv", format_log(trainer));
}

void TrainingFolder::write_record(const Json& record) const { write_json(root_ / "training.json", record); }

}  // namespace ballast
