#pragma once

#include <optional>

#include "compiler/ir/builder.h"
#include "compiler/passes/passes.h"

// Which keys an attention's mask leaves to each query.
namespace limber {

// What `score`, which is a function of TileElement(), adds to the product of a query and a key.
// Absent if it cannot be said, or is the same for all.
std::optional<Expr> MaskOf(Expr score);

struct KeyRange {
  Expr first;
  Expr end;
};

// Of the keys `t` that `mask` leaves, over the loop variables of `shape`. It is computed once
// for all that share the mask.
KeyRange UnmaskedKeys(Builder& op, const Shape& shape, Dim t, Expr mask, Masks masks);

}  // namespace limber
