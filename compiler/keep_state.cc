#include "compiler/keep_state.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "compiler/ir/branches.h"
#include "compiler/ir/builder.h"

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

absl::flat_hash_set<Dim> SizesOfInputs(const Graph& graph) {
  absl::flat_hash_set<Dim> sizes;
  for (Value input : absl::MakeSpan(graph.body.parameters).first(graph.input_count())) {
    for (Dim size : input.type().shape) sizes.insert(size);
  }
  return sizes;
}

// Exporters often give a cache's batch a name of its own. If the model requires it to equal an
// input's, that is what it starts as. So it is for a size that must be the next state's fixed one.
void AdoptSizesOfInputs(Graph& graph) {
  absl::flat_hash_set<Dim> given = SizesOfInputs(graph);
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

// What each branch gives for a state, if its next value is the result of an If.
Values NextInBranches(const Graph& graph, size_t state) {
  return BranchResults(graph.body.results[graph.first_state_result() + state]);
}

// Both branches of an If must give every result. So where a merged decoder leaves the encoder's
// keys as they are, it gives a constant with no elements. Unlike a cache that has been cleared,
// that is empty along an axis whose size is not the state's to choose, such as the batch.
bool IsPlaceholder(Value value, const StateTensor& state, const absl::flat_hash_set<Dim>& given) {
  if (!value.is_constant() || value.rank() != state.shape.rank()) return false;
  return std::ranges::any_of(AxisRange(0, value.rank()), [&](int64_t axis) {
    const Dim size = state.shape[axis];
    return value.dim(axis) == 0 && (size.constant() > 0 || given.contains(size));
  });
}

// The If gets one more result, since the placeholder's may have other users.
void KeepUnchangedInBranch(Graph& graph, size_t state, size_t branch) {
  Values results = NextInBranches(graph, state);
  if (results.empty()) return;
  results[branch] = graph.body.parameters[graph.input_count() + state];
  Value& next = graph.body.results[graph.first_state_result() + state];
  Node& node = *next.producer();
  for (size_t i = 0; i < results.size(); ++i) node.regions[i].results.push_back(results[i]);
  next = node.results.emplace_back(
      WithFreshSymbols(JoinTypes(results[0].type(), results[1].type(), /*first_inner_id=*/0)));
  next.set_producer(&node);
}

// The general version cannot tell which sizes the inputs give, so it follows the main one.
void IgnorePlaceholders(Graph& graph) {
  const absl::flat_hash_set<Dim> given = SizesOfInputs(graph);
  for (size_t state = 0; state < graph.states.size(); ++state) {
    const Values results = NextInBranches(graph, state);
    for (size_t branch = 0; branch < results.size(); ++branch) {
      if (!IsPlaceholder(results[branch], graph.states[state], given)) continue;
      for (Graph* version : Versions(graph)) KeepUnchangedInBranch(*version, state, branch);
    }
  }
}

absl::Status PairAll(Graph& graph, absl::Span<const StatePattern> patterns) try {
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
  AdoptSizesOfInputs(graph);
  return absl::OkStatus();
} catch (const ModelError& error) {
  return absl::InvalidArgumentError(error.what());
}

}  // namespace

bool BecomesState(std::string_view output, absl::Span<const StatePattern> patterns) {
  return std::ranges::any_of(
      patterns, [&](const StatePattern& pattern) { return InputFor(output, pattern).has_value(); });
}

absl::Status KeepState(Graph& graph, absl::Span<const StatePattern> patterns) {
  if (patterns.empty()) return absl::OkStatus();
  LIMBER_RETURN_IF_ERROR(PairAll(graph, patterns));
  if (graph.general != nullptr && !PairAll(*graph.general, patterns).ok()) graph.general = nullptr;
  IgnorePlaceholders(graph);
  return absl::OkStatus();
}

}  // namespace limber
