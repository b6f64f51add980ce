#include "tests/property/compiled_graph.h"

#include "base/status_macros.h"
#include "compiler/reference/evaluator.h"
#include "kernels/cpu/emulated_images.h"
#include "vm/program_image.h"
#include "vm/value_views.h"

namespace limber {
namespace {

// Tasks then divide unevenly.
constexpr int kThreads = 3;

absl::Status CompareAll(std::string_view what, absl::Span<const reference::Datum> expected,
                        absl::Span<const OwnedValue> actual) {
  std::string problems;
  for (size_t i = 0; i < expected.size(); ++i) {
    const absl::Status status = reference::Compare(expected[i], actual.at(i));
    if (!status.ok()) absl::StrAppend(&problems, what, " ", i, ": ", status.message(), "\n");
  }
  return problems.empty() ? absl::OkStatus() : absl::InternalError(problems);
}

}  // namespace

absl::StatusOr<Session> CompiledGraphTest::Compile(Graph graph, CompileOptions options) {
  options.verify = true;
  const InstructionSet* set =
      GetParam() == "Emulated" ? kInstructionSets : FindInstructionSet(GetParam());
  if (set != nullptr) options.emulation = {*set, cpu::EmulatedImages()};
  options.target.device = device();
  auto name = [](std::vector<std::string>& names, std::string_view prefix, size_t count) {
    while (names.size() < count) names.push_back(absl::StrCat(prefix, names.size()));
  };
  name(graph.input_names, "x", graph.body.parameters.size());
  name(graph.output_names, "y", graph.body.results.size());
  LIMBER_ASSIGN_OR_RETURN(vm::ProgramImage image, CompileGraph(std::move(graph), options));
  LIMBER_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program,
                          vm::LoadProgram(std::move(image)));
  return Session(std::move(program), {.threads = kThreads});
}

absl::Status CompiledGraphTest::RunAndCompare(Session& session, const Graph& graph,
                                              const std::vector<OwnedValue>& inputs) {
  std::vector<reference::Datum> before;
  for (const OwnedValue& input : inputs) before.push_back(reference::ToDatum(input));
  const auto expected = reference::Evaluate(graph, inputs, device());
  const bool undecided = absl::IsFailedPrecondition(expected.status());
  const bool refused = absl::IsInvalidArgument(expected.status());
  if (!expected.ok() && !undecided && !refused) return expected.status();

  const auto actual = session.Run(ValueViews(inputs).span());
  LIMBER_RETURN_IF_ERROR(CompareAll("overwritten input", before, inputs));
  if (undecided || (refused && absl::IsInvalidArgument(actual.status()))) return absl::OkStatus();
  if (expected.ok() && actual.ok()) return CompareAll("output", *expected, *actual);
  return absl::InternalError(absl::StrCat("expected ", expected.status().ToString(), ", got ",
                                          actual.status().ToString()));
}

}  // namespace limber
