#include <sys/auxv.h>

#include <cmath>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/byte_count.h"
#include "base/paths.h"
#include "base/status_macros.h"
#include "cache/compiled_model.h"
#include "formats/data_set.h"
#include "formats/zip.h"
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
  LoadOptions load;
  SessionOptions session;
  std::optional<double> timeout;
  double seconds = 1;
  bool bench = false;
  bool profile = false;
  bool inspect = false;
  bool overwrite = false;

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

absl::Status ParseSeconds(std::string_view text, double& seconds) {
  if (!absl::SimpleAtod(text, &seconds) || !std::isfinite(seconds) || seconds < 0) {
    return UsageError(absl::StrFormat("expected a number of seconds, got '%s'", text));
  }
  return absl::OkStatus();
}

absl::Status ParseBytes(std::string_view text, int64_t& bytes) {
  bytes = ParseByteCount(text).value_or(0);
  if (bytes > 0) return absl::OkStatus();
  return UsageError(absl::StrFormat("expected a number of bytes, such as 512M, got '%s'", text));
}

Command Describe(Options& options) {
  return {
      "vmrun",
      "MODEL",
      "Runs a .vmb file, or a .onnx, .pt2 or .keras file, which it has vmc compile once. With no "
      "--input it makes seeded inputs, and with no "
      "--output it prints each output's name, type, shape and first values.",
      {
          {"input", "SOURCE",
           "NAME=FILE.npy, NAME=FILE.pb, FILE.npz, an ONNX data set's folder (input_K.pb, by "
           "position), or a folder of data sets to run in turn. May be repeated.",
           AppendTo(options.inputs)},
          {"output", "FILE.npz|DIR", "Write the outputs by name, or as output_K.pb by position.",
           StoreIn(options.output)},
          {"overwrite", "", "Replace a file that the run reads, or that vmrun did not write.",
           SetTrue(options.overwrite)},
          {"dim", "[NAME=]N[,N]...",
           "The size of a dynamic axis of the seeded inputs (default 1); without NAME, of every "
           "other axis. Several sizes make several runs. May be repeated.",
           [&](std::string_view text) { return ParseDim(text, options.dims); }},
          {"threads", "N", "Default: as many as the process's affinity and CPU quota allow.",
           [&](std::string_view text) { return ParseThreads(text, options.session.threads); }},
          {"timeout", "S", "Fail a run that takes longer than this many seconds.",
           [&](std::string_view text) { return ParseSeconds(text, options.timeout.emplace()); }},
          {"memory-limit", "BYTES",
           "Fail a run that needs more, such as 512M or 2G. Default: three quarters of the memory.",
           [&](std::string_view text) { return ParseBytes(text, options.session.memory_limit); }},
          {"map-file", "",
           "Map the weights instead of reading them, to share them among processes.",
           SetTrue(options.load.map_file)},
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
           [&](std::string_view text) { return ParseSeconds(text, options.seconds); }},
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
  if (HasExtension(options.output, ".npy") || HasExtension(options.output, ".pb")) {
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

// Writing a data set checks its own files.
absl::Status RefuseToReplace(const std::string& written, const std::string& model,
                             absl::Span<const Feed> feeds) {
  auto refuse = [](const std::string& path, std::string_view what) {
    return absl::AlreadyExistsError(
        absl::StrFormat("'%s' %s; name another, or pass --overwrite", path, what));
  };
  std::vector<std::filesystem::path> read = {model};
  for (const Feed& feed : feeds) read.insert(read.end(), feed.files.begin(), feed.files.end());
  for (const std::filesystem::path& path : read) {
    const bool is_output_of_folder =
        IsSameFile(written, (std::filesystem::path(".") / path).parent_path()) &&
        absl::StartsWithIgnoreCase(path.filename().native(), "output_");
    if (HoldsData(path) && (IsSameFile(written, path) || is_output_of_folder))
      return refuse(path, "is a file that this run reads");
  }
  const bool is_replaceable = HasExtension(written, ".json") || formats::IsWrittenByLimber(written);
  if (HoldsData(written) && !is_replaceable) return refuse(written, "was not written by vmrun");
  return absl::OkStatus();
}

void NoteLostWrites(const Program& program) {
  for (const Port& port : program.inputs()) {
    if (!port.is_written) continue;
    absl::FPrintF(stderr, "vmrun: the model writes to input '%s', which vmrun does not save\n",
                  Printable(port.name));
  }
}

absl::Status WriteOutputs(Runner& runner, const Feed& feed, const Options& options) {
  LIMBER_ASSIGN_OR_RETURN(const std::vector<OwnedValue> outputs, runner.Run(feed));
  const formats::Ports ports = formats::Ports::OutputsOf(runner.program());
  if (HasExtension(options.output, ".npz"))
    return formats::WriteNpzValues(options.output, ports, outputs);
  using enum formats::Replacing;
  return formats::WriteDataSet(options.output, ports, outputs,
                               options.overwrite ? kAnyFiles : kMarkedFiles);
}

absl::Status PrintOutputs(Runner& runner, absl::Span<const Feed> feeds) {
  for (const Feed& feed : feeds) {
    if (feeds.size() > 1) absl::PrintF("== %s\n", Printable(feed.label));
    LIMBER_ASSIGN_OR_RETURN(const std::vector<OwnedValue> outputs, runner.Run(feed));
    for (size_t position = 0; position < outputs.size(); ++position) {
      absl::PrintF("%s: %s\n", Printable(runner.program().outputs()[position].name),
                   Summarize(outputs[position]));
    }
  }
  return absl::OkStatus();
}

// Beside vmrun, or else beside the link through which that was run.
std::filesystem::path FindCompiler() {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path installed = fs::read_symlink("/proc/self/exe", ignored).replace_filename("vmc");
  if (fs::exists(installed, ignored)) return installed;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return fs::path(reinterpret_cast<const char*>(getauxval(AT_EXECFN))).replace_filename("vmc");
}

absl::StatusOr<std::shared_ptr<const Program>> Load(const std::string& path,
                                                    const LoadOptions& options) {
  if (!cache::IsModelFile(path)) return Program::Load(path, options);
  LIMBER_ASSIGN_OR_RETURN(
      vm::ProgramImage image,
      cache::CompiledModel({.compiler = FindCompiler(), .model = path}, options));
  return vm::LoadProgram(std::move(image));
}

absl::StatusOr<std::string> Listing(const std::string& path) {
  if (!cache::IsModelFile(path)) return InspectFile(path);
  LIMBER_ASSIGN_OR_RETURN(const auto program, Load(path, {}));
  return Inspect(*program);
}

absl::Status Main(const std::string& path, const Options& options) {
  LIMBER_RETURN_IF_ERROR(CheckUsage(options));
  if (options.inspect) {
    LIMBER_ASSIGN_OR_RETURN(const std::string listing, Listing(path));
    absl::PrintF("%s", Printable(listing));
    if (options.verify.empty() && !options.has_run_flags()) return absl::OkStatus();
  }
  const Clock::time_point start = Clock::now();
  LIMBER_ASSIGN_OR_RETURN(const auto program, Load(path, options.load));
  Runner runner(Session(program, options.session), options.timeout);
  const Seconds load_time = Clock::now() - start;

  if (!options.verify.empty()) return Verify(runner, options.verify);

  LIMBER_ASSIGN_OR_RETURN(std::vector<Feed> feeds, GetFeeds(runner.session(), options));
  feeds.front().resets_state = true;
  if (!options.output.empty() && feeds.size() > 1) {
    return UsageError(absl::StrFormat("--output takes one run's results, not %d", feeds.size()));
  }
  const std::string trace = options.trace.empty() && options.profile
                                ? std::filesystem::path(path).stem().concat(".trace.json").native()
                                : options.trace;
  for (const std::string& written : {options.output, trace}) {
    if (!options.overwrite) LIMBER_RETURN_IF_ERROR(RefuseToReplace(written, path, feeds));
  }
  NoteLostWrites(*program);
  if (options.bench || options.profile) {
    absl::PrintF("Loaded in %s. Target: %s. Instruction set: %s. Threads: %d.\n",
                 FormatTime(load_time), Name(program->device()), program->instruction_set(),
                 runner.session().options().threads);
  }
  if (options.bench) LIMBER_RETURN_IF_ERROR(Bench(runner, feeds, Seconds(options.seconds)));
  if (options.profile)
    LIMBER_RETURN_IF_ERROR(Profile(runner, feeds, Seconds(options.seconds), trace));
  if (!options.output.empty()) return WriteOutputs(runner, feeds[0], options);
  return options.bench || options.profile ? absl::OkStatus() : PrintOutputs(runner, feeds);
}

}  // namespace
}  // namespace limber::vmrun

int main(int argc, char** argv) {
  limber::vmrun::Options options;
  return limber::RunCommand(Describe(options), argc, argv,
                            [&](const std::string& path) { return Main(path, options); });
}
