#include "compiler/keep_last_position.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "compiler/ir/builder.h"

namespace limber {
namespace {

void Slice(Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.output_names, name);
  Expect(found != graph.output_names.end(), "--last-position: there is no output '", name,
         "'; there are '", absl::StrJoin(graph.output_names, "', '"), "'");
  Value& output = graph.body.results[found - graph.output_names.begin()];
  Expect(output.type().is_tensor() && output.rank() >= 2, "--last-position: output '", name,
         "' is ", output.type(), ", but must be a tensor of rank 2 or more");
  const Dim count = Min(output.dim(1), 1);
  const Shape shape = output.shape().With(1, count);
  const Index at = LoopIndex(shape);
  Builder op(graph.body);
  op.set_origin(Origin(absl::StrCat("output '", name, "'")));
  output = op.Materialize(shape, output[at.With(1, at[1] + (output.dim(1) - count))]);
}

}  // namespace

absl::Status KeepLastPosition(Graph& graph, absl::Span<const std::string> outputs) try {
  for (Graph* version : Versions(graph)) {
    for (const std::string& name : outputs) Slice(*version, name);
  }
  return absl::OkStatus();
} catch (const ModelError& error) {
  return absl::InvalidArgumentError(error.what());
}

}  // namespace limber
