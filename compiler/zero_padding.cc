#include "compiler/zero_padding.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

size_t FindMask(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.input_names, name);
  Expect(found != graph.input_names.end(), "--skip-padding: there is no input '", name,
         "'; there are '", absl::StrJoin(graph.input_names, "', '"), "'");
  const size_t number = found - graph.input_names.begin();
  const Value mask = graph.body.parameters[number];
  Expect(mask.type().is_tensor() && mask.rank() == 2 && mask.dtype() != DType::kString,
         "--skip-padding: input '", name, "' is ", mask.type(),
         ", but must be numbers of [sequences, positions]");
  return number;
}

// Whether the output's axis 1 is computed along axis 1 of some input. A fixed length may also
// happen to be a count of features.
bool FollowsPositions(const Graph& graph, Value output) {
  absl::flat_hash_set<std::pair<Value, int>> followed = {{output, 1}};
  auto follow = [&](Value tensor, auto is_along) {
    for (int axis = 0; tensor.type().is_tensor() && axis < tensor.rank(); ++axis) {
      if (is_along(axis)) followed.emplace(tensor, axis);
    }
  };
  for (const Node& node : std::views::reverse(graph.body.nodes)) {
    for (Value result : node.results) {
      for (int axis = 0; result.type().is_tensor() && axis < result.rank(); ++axis) {
        if (!followed.contains({result, axis})) continue;
        const Dim variable = Dim::Index(axis, result.dim(axis));
        if (const Expr* element = ElementOf(result)) {
          for (Expr load : Loads(*element))
            follow(load.tensor(), [&](int a) { return load.operand(a).DependsOn(variable); });
        } else {
          for (Value used : Uses(node))
            follow(used, [&](int a) { return used.dim(a) == result.dim(axis); });
        }
      }
    }
  }
  return std::ranges::any_of(graph.body.parameters, [&](Value input) {
    return followed.contains({input, 1}) && input.dim(1) == output.dim(1);
  });
}

bool HasRows(const Graph& graph, Value output, Value mask) {
  return output.type().is_tensor() && output.rank() >= 2 &&
         output.shape().Before(2) == mask.shape() &&
         (!mask.dim(1).constant() || FollowsPositions(graph, output));
}

// Its positions could be the mask's under another name, or those of another sequence.
bool MightHaveRows(Value output) {
  return output.type().is_tensor() && output.rank() >= 2 && !output.dim(1).constant();
}

void Zero(Graph& graph, size_t output_number, size_t mask_number) {
  Value& output = graph.body.results[output_number];
  const Value mask = graph.body.parameters[mask_number];
  Builder op(graph.body);
  op.set_origin(Origin(absl::StrCat("output '", graph.output_names[output_number], "'")));
  op.Require(Eq(mask.dim(0), output.dim(0)) && Eq(mask.dim(1), output.dim(1)),
             "--skip-padding: expected a mask for ", output.shape(), ", got ", mask.shape());
  const Index at = LoopIndex(output.shape());
  output =
      op.Materialize(output.shape(), Select(Cast(DType::kBool, mask[at.Before(2)]), output[at], 0));
}

}  // namespace

absl::Status ZeroPadding(Graph& graph, const std::string& name) try {
  const size_t number = FindMask(graph, name);
  const Value mask = graph.body.parameters[number];
  std::vector<size_t> outputs;
  for (size_t output = 0; output < graph.output_count(); ++output) {
    if (HasRows(graph, graph.body.results[output], mask)) outputs.push_back(output);
  }
  for (size_t output = 0; outputs.empty() && output < graph.output_count(); ++output) {
    Expect(!MightHaveRows(graph.body.results[output]),
           "--skip-padding: cannot tell whether output '", graph.output_names[output], "', ",
           graph.body.results[output].type(), ", has the rows of '", name, "', ", mask.type(),
           "; if so, give the inputs' axes the same names with --shape");
  }
  for (const size_t output : outputs) {
    for (Graph* version : Versions(graph)) Zero(*version, output, number);
  }
  return absl::OkStatus();
} catch (const ModelError& error) {
  return absl::InvalidArgumentError(error.what());
}

}  // namespace limber
