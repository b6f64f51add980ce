#include <cmath>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "formats/value_files.h"
#include "tools/command_line.h"
#include "tools/vmrun/bench.h"
#include "tools/vmrun/feed.h"
#include "tools/vmrun/profile.h"
#include "tools/vmrun/seeded_feeds.h"
#include "tools/vmrun/values.h"
#include "tools/vmrun/verify.h"
#include "vm/inspect.h"
#include "vm/program.h"
#include "vm/session.h"

namespace limber::vmrun {
namespace {

struct Options {
  std::vector<std::string> inputs;
  std::vector<DimSizes> dims;
  std::string output;
  std::string verify;
  std::string trace;
  SessionOptions session;
  Seconds duration{1};
  bool bench = false;
  bool profile = false;
  bool inspect = false;

  bool has_run_flags() const {
    return !inputs.empty() || !dims.empty() || !output.empty() || bench || profile;
  }
};

absl::Status ParseThreads(std::string_view text, int& threads) {
  if (absl::SimpleAtoi(text, &threads) && threads >= 1 && threads <= kMaxThreads) {
    return absl::OkStatus();
  }
  return UsageError(absl::StrFormat("expected a number from 1 to %d, got '%s'", kMaxThreads, text));
}

absl::Status ParseSeconds(std::string_view text, Seconds& duration) {
  double seconds = 0;
  if (!absl::SimpleAtod(text, &seconds) || !std::isfinite(seconds) || seconds < 0) {
    return UsageError(absl::StrFormat("expected a number of seconds, got '%s'", text));
  }
  duration = Seconds(seconds);
  return absl::OkStatus();
}

Command Describe(Options& options) {
  return {
      "vmrun",
      "MODEL.vmb",
      "Runs a model that vmc compiled. With no --input it makes seeded inputs, and with no "
      "--output it prints each output's name, type, shape and first values.",
      {
          {"input", "SOURCE",
           "NAME=FILE.npy, NAME=FILE.pb, FILE.npz, an ONNX data set's folder (input_K.pb, by "
           "position), or a folder of data sets to run in turn. May be repeated.",
           AppendTo(options.inputs)},
          {"output", "FILE.npz|DIR", "Write the outputs by name, or as output_K.pb by position.",
           StoreIn(options.output)},
          {"dim", "[NAME=]N[,N]...",
           "The size of a dynamic axis of the seeded inputs (default 1); without NAME, of every "
           "other axis. Several sizes make several runs. May be repeated.",
           [&](std::string_view text) { return ParseDim(text, options.dims); }},
          {"threads", "N", "Default: as many as the process's affinity and CPU quota allow.",
           [&](std::string_view text) { return ParseThreads(text, options.session.threads); }},
          {"inspect", "", "Print the signature, size constraints, memory formulas and bytecode.",
           SetTrue(options.inspect)},
          {"verify", "DIR", "Run a folder of data sets, and compare with their outputs.",
           StoreIn(options.verify)},
          {"bench", "", "Print the median, the 99th percentile and the first call's time.",
           SetTrue(options.bench)},
          {"profile", "", "Print the time per kernel, and write a trace for Perfetto.",
           SetTrue(options.profile)},
          {"trace", "FILE", "Where --profile writes. Default: MODEL.trace.json in this folder.",
           StoreIn(options.trace)},
          {"seconds", "S", "How long --bench and --profile measure. Default: 1.",
           [&](std::string_view text) { return ParseSeconds(text, options.duration); }},
      }};
}

absl::Status CheckUsage(const Options& options) {
  if (!options.inputs.empty() && !options.dims.empty()) {
    return UsageError("--dim sizes the seeded inputs, so it does not go with --input");
  }
  if (!options.verify.empty() && options.has_run_flags()) {
    return UsageError("--verify does not go with --input, --dim, --output, --bench or --profile");
  }
  if (!options.trace.empty() && !options.profile) return UsageError("--trace needs --profile");
  if (options.output.ends_with(".npy") || options.output.ends_with(".pb")) {
    return UsageError(
        absl::StrFormat("--output: expected FILE.npz or a folder, got '%s'", options.output));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Feed>> GetFeeds(const Session& session, const Options& options) {
  const Program& program = session.program();
  if (!options.inputs.empty()) return ReadFeeds(program, options.inputs);
  LIMBER_ASSIGN_OR_RETURN(std::vector<Feed> feeds,
                          MakeSeededFeeds(program, options.dims, session.options().memory_limit));
  if (!program.inputs().empty()) {
    absl::FPrintF(stderr, "vmrun: no --input, so the inputs are seeded random values%s\n",
                  feeds.size() == 1 ? absl::StrCat(" at ", Printable(feeds[0].label)) : "");
  }
  return feeds;
}

absl::Status WriteOutputs(Session& session, const Feed& feed, const std::string& path) {
  LIMBER_ASSIGN_OR_RETURN(const std::vector<OwnedValue> outputs, Run(session, feed));
  const formats::Ports ports = formats::Ports::OutputsOf(session.program());
  return path.ends_with(".npz") ? formats::WriteNpzValues(path, ports, outputs)
                                : formats::WriteDataSet(path, ports, outputs);
}

absl::Status PrintOutputs(Session& session, absl::Span<const Feed> feeds) {
  for (const Feed& feed : feeds) {
    if (feeds.size() > 1) absl::PrintF("== %s\n", Printable(feed.label));
    LIMBER_ASSIGN_OR_RETURN(const std::vector<OwnedValue> outputs, Run(session, feed));
    for (size_t position = 0; position < outputs.size(); ++position) {
      absl::PrintF("%s: %s\n", Printable(session.program().outputs()[position].name),
                   Summarize(outputs[position]));
    }
  }
  return absl::OkStatus();
}

absl::Status Main(const std::string& path, const Options& options) {
  LIMBER_RETURN_IF_ERROR(CheckUsage(options));
  if (options.inspect) {
    LIMBER_ASSIGN_OR_RETURN(const std::string listing, InspectFile(path));
    absl::PrintF("%s", Printable(listing));
    if (options.verify.empty() && !options.has_run_flags()) return absl::OkStatus();
  }
  const Clock::time_point start = Clock::now();
  LIMBER_ASSIGN_OR_RETURN(const auto program, Program::Load(path));
  Session session(program, options.session);
  const Seconds load_time = Clock::now() - start;

  if (!options.verify.empty()) return Verify(session, options.verify);

  LIMBER_ASSIGN_OR_RETURN(std::vector<Feed> feeds, GetFeeds(session, options));
  feeds.front().resets_state = true;
  if (!options.output.empty() && feeds.size() > 1) {
    return UsageError(absl::StrFormat("--output takes one run's results, not %d", feeds.size()));
  }
  if (options.bench || options.profile) {
    absl::PrintF("Loaded in %s. Target: %s. Instruction set: %s. Threads: %d.\n",
                 FormatTime(load_time), Name(program->device()), program->instruction_set(),
                 session.options().threads);
  }
  if (options.bench) LIMBER_RETURN_IF_ERROR(Bench(session, feeds, options.duration));
  if (options.profile) {
    const std::string default_trace = std::filesystem::path(path).stem().concat(".trace.json");
    LIMBER_RETURN_IF_ERROR(Profile(session, feeds, options.duration,
                                   options.trace.empty() ? default_trace : options.trace));
  }
  if (!options.output.empty()) return WriteOutputs(session, feeds[0], options.output);
  return options.bench || options.profile ? absl::OkStatus() : PrintOutputs(session, feeds);
}

}  // namespace
}  // namespace limber::vmrun

int main(int argc, char** argv) {
  limber::vmrun::Options options;
  return limber::RunCommand(Describe(options), argc, argv,
                            [&](const std::string& path) { return Main(path, options); });
}
