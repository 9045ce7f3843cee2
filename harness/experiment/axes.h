// Sweeps: a list where one value belongs makes a row for each.
#pragma once

#include <string>
#include <vector>

#include "harness/common/json.h"
#include "harness/experiment/settings.h"

namespace ballast {

struct SweptRow {
  std::string name;  ///< Such as filter/scale=400/seed=1.
  SettingMap settings;
  Json axes = Json::object();  ///< The value of each list that it took.
};

/// Every combination of the lists, of which those that `paired` names advance together. More than `room` is
/// an `InputError`.
std::vector<SweptRow> expand_axes(const std::string& name, SettingMap settings, size_t room);

/// Replaces each value $NAME by that of inputs.NAME, and removes the inputs. Returns the keys of those that
/// were needed but have no value; they stay as they are.
std::vector<std::string> substitute_inputs(SettingMap& settings);

}  // namespace ballast
