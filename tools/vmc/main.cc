#include <pthread.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/paths.h"
#include "base/status_macros.h"
#include "cache/digest.h"
#include "compiler/compiler.h"
#include "compiler/import/import.h"
#include "compiler/keep_last_position.h"
#include "compiler/keep_state.h"
#include "compiler/text/printer.h"
#include "compiler/zero_padding.h"
#include "tools/command_line.h"
#include "tools/vmc/progress.h"
#include "vm/program_file.h"

namespace limber {
namespace {

// Expressions are walked recursively, and one may be as deep as the model has nodes. Only the pages
// that are touched cost anything.
constexpr size_t kStackBytes = size_t{1} << 30;

struct Settings {
  std::string output;
  std::string data_folder;
  Target target;
  std::vector<ShapeOverride> shapes;
  std::vector<StatePattern> states;
  std::vector<std::string> last_positions;
  std::string padding_mask;
  std::vector<std::string> print_after;
  bool ignore_export_guards = false;
  bool allow_unknown_ranks = false;
  bool explain = false;
  bool verify = false;
  bool quiet = false;
};

absl::Status AddShape(std::string_view text, Settings& settings) {
  const size_t equals = text.rfind('=');
  if (equals == std::string_view::npos) return UsageError("expected NAME=SIZE,SIZE,...");
  const std::string_view sizes = text.substr(equals + 1);
  ShapeOverride& shape = settings.shapes.emplace_back(std::string(text.substr(0, equals)));
  if (!sizes.empty()) shape.sizes = absl::StrSplit(sizes, ',');
  return absl::OkStatus();
}

absl::Status AddState(std::string_view text, Settings& settings) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) return UsageError("expected OUTPUT=INPUT");
  settings.states.push_back(
      {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))});
  return absl::OkStatus();
}

absl::Status AddPass(std::string_view pass, Settings& settings) {
  if (pass != "all" && std::ranges::count(PassNames(), pass) == 0) {
    return UsageError(absl::StrCat("expected all, or one of ", absl::StrJoin(PassNames(), ", ")));
  }
  settings.print_after.emplace_back(pass);
  return absl::OkStatus();
}

// Sets `choice` to the position of `text` among `names`.
template <typename Enum>
absl::Status Choose(std::string_view text, absl::Span<const std::string_view> names, Enum& choice) {
  const auto* found = std::ranges::find(names, text);
  choice = static_cast<Enum>(found - names.begin());
  if (found != names.end()) return absl::OkStatus();
  return UsageError(absl::StrCat("expected ", absl::StrJoin(names, " or "), ", got '", text, "'"));
}

absl::Status Compile(const std::string& model, const Settings& settings) {
  if (const absl::Status status = CheckTarget(settings.target); !status.ok())
    return UsageError(status.message());
  const std::string output = settings.output.empty()
                                 ? std::filesystem::path(model).replace_extension(".vmb").string()
                                 : settings.output;
  auto refuse_output = [&](std::string_view what) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", output, "' ", what, ": name another output with -o"));
  };
  if (IsSameFile(model, output)) return refuse_output("is the model itself");
  if (HoldsData(output) && !HasExtension(output, ".vmb") && !vm::StartsLikeProgram(output))
    return refuse_output("is a file of another kind");
  Progress progress(settings.quiet || settings.explain);
  auto on_node = [&](size_t done, size_t total) { progress.Report("importing", done, total); };
  bool would_replace_weights = false;
  std::vector<std::string> data_files;
  auto on_data_file = [&](const std::string& location, bool is_read) {
    const std::filesystem::path folder = DataFolder(model, settings.data_folder);
    would_replace_weights |= IsSameFile(folder / location, output);
    if (is_read) data_files.push_back(cache::NoteDataFile(folder, location));
  };
  auto becomes_state = [&](const std::string& output) {
    return BecomesState(output, settings.states);
  };
  LIMBER_ASSIGN_OR_RETURN(
      Graph graph, ImportModel(model, {.shapes = settings.shapes,
                                       .data_folder = settings.data_folder,
                                       .on_progress = on_node,
                                       .on_data_file = on_data_file,
                                       .becomes_state = becomes_state,
                                       .ignore_export_guards = settings.ignore_export_guards,
                                       .allow_unknown_ranks = settings.allow_unknown_ranks}));
  if (would_replace_weights) return refuse_output("holds the model's weights");
  LIMBER_RETURN_IF_ERROR(KeepState(graph, settings.states));
  const bool skips_padding = !settings.padding_mask.empty();
  if (skips_padding) LIMBER_RETURN_IF_ERROR(ZeroPadding(graph, settings.padding_mask));
  LIMBER_RETURN_IF_ERROR(KeepLastPosition(graph, settings.last_positions));

  size_t passes_done = 0;
  auto after_pass = [&](std::string_view pass, const Graph& current) {
    if (std::ranges::count(settings.print_after, pass) +
            std::ranges::count(settings.print_after, "all") !=
        0) {
      std::cout << "// after " << pass << '\n' << Printable(Print(current));
      if (current.general != nullptr)
        std::cout << "// for unequal sizes\n" << Printable(Print(*current.general));
      std::cout << std::flush;
    }
    if (++passes_done < PassNames().size())
      return progress.Report("optimising", passes_done, PassNames().size());
    progress.Report("generating code");
  };
  auto explain = [](Origin node, std::string_view outcome) {
    std::cout << Printable(absl::StrCat(node.text(), ": ", outcome)) << std::endl;
  };
  LIMBER_ASSIGN_OR_RETURN(
      vm::ProgramImage image,
      CompileGraph(std::move(graph), {.after_pass = after_pass,
                                      .explain = settings.explain ? explain : Explain(),
                                      .verify = settings.verify,
                                      .skips_padding = skips_padding,
                                      .target = settings.target}));
  image.contents.data_files = data_files;
  progress.Report("writing");
  return vm::WriteProgramFile(image, output);
}

absl::Status OnLargeStack(absl::FunctionRef<absl::Status()> job) {
  absl::Status status;
  auto run = [&] {
    try {
      status = job();
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("out of memory");
    }
  };
  auto start = [](void* closure) -> void* {
    (*static_cast<decltype(run)*>(closure))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, start, &run);
  pthread_attr_destroy(&attributes);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot reserve the compiler's stack");
  pthread_join(thread, nullptr);
  return status;
}

int Main(int argc, char** argv) {
  Settings settings;
  const Command command = {
      .name = "vmc",
      .operand_name = "MODEL",
      .summary =
          "Compiles an ONNX, PyTorch (.pt2) or Keras model to a .vmb file, which runs at every "
          "shape.",
      .flags = {
          {"output", "FILE", "Where to write. The default is MODEL with the extension .vmb.",
           StoreIn(settings.output), 'o'},
          {"target", "cpu|cuda", "What to compile for. The default is cpu.",
           [&](std::string_view text) {
             return Choose(text, {"cpu", "cuda"}, settings.target.device);
           }},
          {"precision", "NAME",
           "What the factors of matmul, convolution and attention may be rounded to: bf16, int8 or "
           "int4, and for cuda also tf32 or fp16. The default, fp32, rounds no more than the model "
           "says.",
           [&](std::string_view text) {
             return Choose(text, kPrecisionNames, settings.target.precision);
           }},
          {"shape", "NAME=SIZES",
           "Replaces an input's declared shape, as in image=batch,3,h,w. A number fixes a size, "
           "and axes with one name must be equal.",
           [&](std::string_view text) { return AddShape(text, settings); }},
          {"state", "OUTPUT=INPUT",
           "Makes the session keep an output as the next run's input. A * matches any text, as in "
           "'present.*=past_key_values.*'.",
           [&](std::string_view text) { return AddState(text, settings); }},
          {"last-position", "OUTPUT",
           "Keeps only the last position of an output's axis 1, and computes nothing that serves "
           "only the others.",
           [&](std::string_view name) {
             settings.last_positions.emplace_back(name);
             return absl::OkStatus();
           }},
          {"skip-padding", "MASK",
           "Returns zeros for the rows where that input is 0, and computes nothing that serves "
           "only those.",
           StoreIn(settings.padding_mask)},
          {"data-folder", "DIR", "Where the model's external data lies. The default is its folder.",
           StoreIn(settings.data_folder)},
          {"allow-unknown-ranks", "",
           "If the model does not declare an input's rank, writes a program that only describes "
           "it.",
           SetTrue(settings.allow_unknown_ranks)},
          {"ignore-export-guards", "", "Does not check the ranges and guards of a .pt2 file.",
           SetTrue(settings.ignore_export_guards)},
          {"explain", "", "Prints which routine each heavy node got, or why it got none.",
           SetTrue(settings.explain)},
          {"print-after", "PASS",
           "Prints the IR after a pass, or after all. An unknown name lists the passes.",
           [&](std::string_view pass) { return AddPass(pass, settings); }},
          {"verify-ir", "", "Checks the IR after each pass, to find a fault in the compiler.",
           SetTrue(settings.verify)},
          {"quiet", "", "Shows no progress.", SetTrue(settings.quiet), 'q'},
      }};
  return RunCommand(command, argc, argv, [&](const std::string& model) {
    return OnLargeStack([&] { return Compile(model, settings); });
  });
}

}  // namespace
}  // namespace limber

int main(int argc, char** argv) { return limber::Main(argc, argv); }
