#include "harness/program/command_line.h"

namespace ballast {

void add_report_commands(CommandLine&) {}

}  // namespace ballast
