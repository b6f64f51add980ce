#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

// What vmc and vmrun share: parsing and --help from one table, and the exit statuses.
namespace limber {

// Called each time its flag appears. An error is bad usage.
using FlagHandler = std::function<absl::Status(std::string_view value)>;

struct Flag {
  const char* name;
  std::string_view value_name;  // Empty for a flag that takes no value.
  std::string_view help;        // --help wraps it.
  FlagHandler handler;
  char letter = 0;  // The short form, if any.
};

FlagHandler SetTrue(bool& target);
FlagHandler StoreIn(std::string& target);  // Refuses an empty value, and a second one.
FlagHandler AppendTo(std::vector<std::string>& target);

// A program that takes flags and exactly one operand, in any order.
struct Command {
  std::string_view name;
  std::string_view operand_name;
  std::string_view summary;
  std::vector<Flag> flags;
};

// An error that is bad usage, for what only shows once all the flags are known.
absl::Status UsageError(std::string_view message);

// Applies the flags, calls `run` with the operand, and returns the exit status: 0; 1 after printing
// the error that `run` returned; or 2 for bad usage.
int RunCommand(const Command& command, int argc, char** argv,
               absl::FunctionRef<absl::Status(const std::string& operand)> run);

// Escapes the control characters other than newline, so that a name cannot steer a terminal.
std::string Printable(std::string_view text);

}  // namespace limber
