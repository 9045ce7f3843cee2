#include "harness/program/command_line.h"

namespace ballast {

void add_training_commands(CommandLine&) {}

}  // namespace ballast
