#include "tools/command_line.h"

#include <getopt.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"

namespace limber {
namespace {

constexpr std::string_view kUsageMark = "limber/usage";
constexpr size_t kHelpColumn = 28;
constexpr size_t kHelpWidth = 100;

// Appends `text` to `line`, starting at `indent` and wrapping back to it.
std::string Wrap(std::string line, std::string_view text, size_t indent) {
  std::string done;
  for (std::string_view word : absl::StrSplit(text, ' ')) {
    if (line.size() + 1 + word.size() > kHelpWidth) {
      absl::StrAppend(&done, std::exchange(line, ""), "\n");
    }
    line.resize(std::max(indent, line.empty() ? 0 : line.size() + 1), ' ');
    line += word;
  }
  return absl::StrCat(done, line, "\n");
}

std::string Help(const Command& command) {
  std::string help = absl::StrCat("usage: ", command.name, " ", command.operand_name,
                                  " [FLAG]...\n\n", Wrap("", command.summary, 0), "\n");
  for (const Flag& flag : command.flags) {
    std::string spelling = flag.letter != 0 ? absl::StrFormat("  -%c, ", flag.letter) : "  ";
    absl::StrAppend(&spelling, "--", flag.name, " ", flag.value_name);
    help += Wrap(spelling, flag.help, kHelpColumn);
  }
  return help +
         "\nExit status: 0 for success, 1 for a bad model, file or input, 2 for bad usage.\n";
}

// Applies the flags and returns the other arguments.
absl::StatusOr<std::vector<std::string>> Parse(const std::vector<Flag>& flags, int argc,
                                               char** argv) {
  // The leading '-' keeps operands in place, and the ':' tells a missing value from a bad flag.
  constexpr int kOperand = 1;
  std::string letters = "-:";
  std::vector<option> options;
  for (const Flag& flag : flags) {
    const bool takes_value = !flag.value_name.empty();
    const int code = flag.letter != 0 ? flag.letter : 256 + static_cast<int>(options.size());
    options.push_back({flag.name, takes_value ? required_argument : no_argument, nullptr, code});
    if (flag.letter != 0) absl::StrAppendFormat(&letters, "%c%s", code, takes_value ? ":" : "");
  }
  options.push_back({});

  std::vector<std::string> operands;
  optind = 0;  // Starts afresh.
  while (true) {
    const char* argument = argv[std::max(optind, 1)];
    const int code = getopt_long(argc, argv, letters.c_str(), options.data(), nullptr);
    if (code == -1) break;
    if (code == '?') return UsageError(absl::StrCat("unknown flag '", argument, "'"));
    if (code == ':') return UsageError(absl::StrCat(argument, " needs a value"));
    if (code == kOperand) {
      operands.emplace_back(optarg);
      continue;
    }
    const Flag& flag = flags[std::ranges::find(options, code, &option::val) - options.begin()];
    if (const absl::Status status = flag.handler(optarg != nullptr ? optarg : ""); !status.ok()) {
      return UsageError(absl::StrCat("--", flag.name, ": ", status.message()));
    }
  }
  operands.insert(operands.end(), argv + optind, argv + argc);
  return operands;
}

absl::Status ParseAndRun(Command command, int argc, char** argv,
                         absl::FunctionRef<absl::Status(const std::string&)> run) {
  bool wants_help = false;
  command.flags.push_back({"help", "", "Print this text.", SetTrue(wants_help), 'h'});
  LIMBER_ASSIGN_OR_RETURN(const auto operands, Parse(command.flags, argc, argv));
  if (wants_help) {
    absl::PrintF("%s", Help(command));
  } else if (operands.size() != 1) {
    return UsageError(
        absl::StrFormat("expected one %s, got %d", command.operand_name, operands.size()));
  } else {
    LIMBER_RETURN_IF_ERROR(run(operands[0]));
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    return absl::DataLossError("cannot write to standard output");
  }
  return absl::OkStatus();
}

}  // namespace

FlagHandler SetTrue(bool& target) {
  return [&target](std::string_view) {
    target = true;
    return absl::OkStatus();
  };
}

FlagHandler StoreIn(std::string& target) {
  return [&target, seen = false](std::string_view value) mutable {
    if (std::exchange(seen, true)) return UsageError("it may be given only once");
    if (value.empty()) return UsageError("the value is empty");
    target = value;
    return absl::OkStatus();
  };
}

FlagHandler AppendTo(std::vector<std::string>& target) {
  return [&target](std::string_view value) {
    target.emplace_back(value);
    return absl::OkStatus();
  };
}

absl::Status UsageError(std::string_view message) {
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(kUsageMark, absl::Cord());
  return status;
}

int RunCommand(const Command& command, int argc, char** argv,
               absl::FunctionRef<absl::Status(const std::string&)> run) {
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails like any other.
  absl::Status status;
  try {
    status = ParseAndRun(command, argc, argv, run);
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("out of memory");
  }
  if (status.ok()) return 0;
  std::fflush(stdout);
  absl::FPrintF(stderr, "%s: %s\n", command.name, Printable(status.message()));
  if (!status.GetPayload(kUsageMark)) return 1;
  absl::FPrintF(stderr, "See '%s --help'.\n", command.name);
  return 2;
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (char c : text) {
    if (absl::ascii_iscntrl(c) && c != '\n') {
      absl::StrAppendFormat(&printable, "\\x%02x", c);
    } else {
      printable += c;
    }
  }
  return printable;
}

}  // namespace limber
