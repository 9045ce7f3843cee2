#include "harness/program/command_line.h"

namespace ballast {

void add_gate_commands(CommandLine&) {}

}  // namespace ballast
