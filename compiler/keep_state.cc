#include "compiler/keep_state.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/ir/model_error.h"

namespace limber {
namespace {

using Halves = std::pair<std::string_view, std::string_view>;

// The input that `pattern` pairs with this output, if it matches.
std::optional<std::string> InputFor(std::string_view output, const StatePattern& pattern) {
  if (output == pattern.output) return pattern.input;
  const Halves from = absl::StrSplit(pattern.output, absl::MaxSplits('*', 1));
  if (from.first == pattern.output || !absl::ConsumePrefix(&output, from.first) ||
      !absl::ConsumeSuffix(&output, from.second)) {
    return std::nullopt;
  }
  const Halves to = absl::StrSplit(pattern.input, absl::MaxSplits('*', 1));
  return absl::StrCat(to.first, to.first == pattern.input ? "" : output, to.second);
}

bool MayBeEqual(const Type& a, const Type& b) {
  return a.is_tensor() && b.is_tensor() && a.dtype == b.dtype &&
         std::ranges::equal(a.shape, b.shape,
                            [](Dim x, Dim y) { return !Eq(x, y).refuted() || !x.constant(); });
}

void MoveToEnd(std::vector<std::string>& names, Values& values, size_t position) {
  names.erase(names.begin() + position);
  std::rotate(values.begin() + position, values.begin() + position + 1, values.end());
}

void Pair(Graph& graph, size_t output, const std::string& name) {
  const size_t input = std::ranges::find(graph.input_names, name) - graph.input_names.begin();
  Expect(input < graph.input_names.size(), "--state: there is no input '", name,
         "' left for output '", graph.output_names[output], "'");
  const Type& type = graph.body.parameters[input].type();
  const Type& next = graph.body.results[output].type();
  Expect(type.dtype != DType::kString, "--state: input '", name,
         "' holds strings, which cannot be kept");
  Expect(MayBeEqual(type, next), "--state: input '", name, "' is ", type,
         ", so it cannot take output '", graph.output_names[output], "', which is ", next);
  if (const auto written = std::ranges::find(graph.written_inputs, name);
      written != graph.written_inputs.end()) {
    const auto first = graph.body.results.begin() + std::ssize(graph.output_names);
    graph.body.results.erase(first + (written - graph.written_inputs.begin()));
    graph.written_inputs.erase(written);
  }
  graph.states.push_back({.name = name, .shape = type.shape});
  MoveToEnd(graph.input_names, graph.body.parameters, input);
  MoveToEnd(graph.output_names, graph.body.results, output);
}

// Exporters often give a cache's batch a name of its own. If the model requires it to equal an
// input's, that is what it starts as. So it is for a size that must be the next state's fixed one.
void AdoptSizesOfInputs(Graph& graph) {
  absl::flat_hash_set<Dim> given;
  for (Value input : absl::MakeSpan(graph.body.parameters).first(graph.input_count())) {
    for (Dim size : input.type().shape) given.insert(size);
  }
  for (Value next : absl::MakeSpan(graph.body.results).subspan(graph.first_state_result())) {
    for (Dim size : next.type().shape) {
      if (size.constant()) given.insert(size);
    }
  }
  absl::flat_hash_set<Dim> required;
  for (const Node& node : graph.body.nodes) {
    if (const auto* check = node.As<primitive::Require>())
      required.insert(check->condition.value());
  }
  std::vector<Dim> candidates(given.begin(), given.end());
  std::ranges::sort(candidates, {}, &Dim::id);
  for (StateTensor& state : graph.states) {
    for (Dim& size : state.shape) {
      if (size.constant() || given.contains(size)) continue;
      const auto equal = std::ranges::find_if(
          candidates, [&](Dim other) { return required.contains(Eq(size, other).value()); });
      if (equal != candidates.end()) size = *equal;
    }
  }
}

}  // namespace

bool BecomesState(std::string_view output, absl::Span<const StatePattern> patterns) {
  return std::ranges::any_of(
      patterns, [&](const StatePattern& pattern) { return InputFor(output, pattern).has_value(); });
}

absl::Status KeepState(Graph& graph, absl::Span<const StatePattern> patterns) try {
  for (const StatePattern& pattern : patterns) {
    const size_t before = graph.states.size();
    for (size_t output = 0; output < graph.output_names.size();) {
      if (const std::optional<std::string> input = InputFor(graph.output_names[output], pattern)) {
        Pair(graph, output, *input);
      } else {
        ++output;
      }
    }
    Expect(graph.states.size() > before, "--state: no output matches '", pattern.output,
           "'; there are '", absl::StrJoin(graph.output_names, "', '"), "'");
  }
  if (!patterns.empty()) AdoptSizesOfInputs(graph);
  if (graph.general != nullptr && !KeepState(*graph.general, patterns).ok())
    graph.general = nullptr;
  return absl::OkStatus();
} catch (const ModelError& error) {
  return absl::InvalidArgumentError(error.what());
}

}  // namespace limber
