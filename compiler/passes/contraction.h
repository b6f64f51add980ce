#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/builder.h"

// What the passes share that recognise sums of products.
namespace limber {

// A sum over one variable of the product of two factors.
struct Contraction {
  Dim k;
  Expr left;
  Expr right;
};
// Looks through a cast of a float32 sum.
std::optional<Contraction> AsContraction(Expr element);

// Loop variables that a routine sees as one axis, in row-major order.
struct AxisGroup {
  // Of a result's variables, which leave out the axes of size 1.
  void Add(int axis, Dim variable);
  Shape extents() const;
  Dim size() const { return Product(extents()); }

  Shape variables;
  Axes axes;
};
AxisGroup GroupOf(Dim variable);

Shape SizesOf(const std::vector<AxisGroup>& groups);
// Rewrites `expr` over the loop variables of a tensor that has one axis for each group.
Expr Regroup(Expr expr, const std::vector<AxisGroup>& groups);

// Gives an attention that has its other operands its products and scores. `score` is over
// TileElement() and the loop variables of [batches, queries, keys].
void AddScores(Builder& op, composite::Attention& attention, Expr score);

// Makes a Generate the definition of a Composite with the same result.
void WrapInComposite(Node& node, composite::Operation operation);

}  // namespace limber
