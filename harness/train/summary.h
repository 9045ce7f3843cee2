// A training run as its record, and as people see it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "harness/common/json.h"
#include "harness/run/job.h"
#include "harness/train/dataset.h"
#include "harness/train/trainer.h"

namespace ballast {

/// The record of a run that has not begun. `data` is null where it is missing.
Json describe_plan(const Recipe& recipe, const Dataset* data);
/// The network, the data and the length of a record's run, in three lines.
std::string format_plan(const Json& record);

/// The means of the trainer's columns over its last `steps` steps.
Json recent_means(const Trainer& trainer, int64_t steps);
/// "loss 0.31, accuracy 0.88"
std::string format_means(const Json& means);

/// Collective. A classifier's loss and accuracy on clean images.
Json validate(Job& job, const Recipe& recipe, const StateDict& weights, const Dataset& data);

/// The lines of an experiment file that use the weights, beneath the record's figures as comments.
std::string format_usage(const Recipe& recipe, const Json& record);

}  // namespace ballast
