#pragma once

#include "absl/status/statusor.h"
#include "compiler/backend.h"
#include "compiler/ir/builder.h"

// What the back ends share for replacing Composites.
namespace limber {

// A Composite's results, or the reason that no routine gives them.
using Lowered = absl::StatusOr<Values>;

template <typename... Parts>
absl::Status Decline(const Parts&... reason) {
  return absl::UnimplementedError(absl::StrCat(reason...));
}

// Replaces each Composite by what `lower` adds for it, or else by its definition.
void LowerComposites(Graph& graph, const Explain& explain,
                     absl::FunctionRef<Lowered(Builder& op, const Node& node)> lower);

// Declines a product for which a generated loop is faster on any target.
absl::Status CheckWorthARoutine(const composite::MatMul& matmul);

// Of the integers that weights are rounded to by blocks.
int BitsOf(Precision precision);

// Whether a run continues the last one, from its state or from an input that it returns longer.
bool IsDecoder(const Graph& graph);

// A tensor like `result` whose element is `element` of the position along each list of its axes.
Value Ungrouped(Builder& op, Value result, const std::vector<Axes>& lists,
                Builder::Element element);

// The factor of `shape` whose element at each index is that of `factor` at `source(index)`.
composite::Factor Rearranged(Builder& op, const composite::Factor& factor, const Shape& shape,
                             absl::FunctionRef<Index(const Index&)> source);

// Absent if it plainly holds nothing but zeros.
Value UnlessZero(Value value);

// The float of 16 bits that `x` is, behind any views and a cast. Otherwise `x`.
Expr BeforeWidening(Expr x);

// An element less its zero point, as an int32 or a float32.
Expr LevelOf(const composite::Factor& factor, const Index& at);

// The factor's elements, scale and all, as floats of `dtype`.
Value Dequantized(Builder& op, const composite::Factor& factor, DType dtype = DType::kFloat32);

}  // namespace limber
