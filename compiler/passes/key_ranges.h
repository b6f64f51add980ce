#pragma once

#include <optional>

#include "compiler/ir/builder.h"

// Which keys an attention's mask leaves to each query.
namespace limber {

// Whether `score`, which is a function of TileElement(), is so low that no product of a query and a
// key could give it weight beside a score that is not. Absent if it cannot be said, or is never so.
std::optional<Expr> IsMasked(Expr score);

struct KeyRange {
  Expr first;
  Expr end;
};

// Of the keys `t` that are not `masked`, over the loop variables of `shape`. It is computed once
// for all that share the mask.
KeyRange UnmaskedKeys(Builder& op, const Shape& shape, Dim t, Expr masked);

}  // namespace limber
