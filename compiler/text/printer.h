#pragma once

#include <string>

#include "compiler/ir/expr.h"
#include "compiler/ir/graph.h"

// The IR as text, whose length is linear in the size of the graph:
//
//   graph(x: f32[n, 3], 'odd name': bool[]) {
//     c0: f32[3] = const {1.0, 2.0, 3.0}
//     v0: f32[n] = {  # node 'norm'
//       let k0 < 3
//       let t0 = x[i0, k0] - c0[k0]
//       sqrt(sum(k0 < 3: t0 * t0))
//     }
//     return v0 as y
//   }
//
// A bare expression is a Generate, over the loop variables i0, i1, ... Operators are C's, and
// `c ? a : b` is the lazy If. Between sizes, `/` and `%` round down as a Dim's do. A type's name is
// a cast, and a bare number has the type of the operand beside it. A symbol is not negative, unless
// its first mention gives a range, as in `d{-1..}`. round_trip_test.cc shows every primitive.
namespace limber {

struct PrintOptions {
  // Leaves out origins and the model's names, so that graphs that differ only in those print alike.
  bool anonymous = false;
};

std::string Print(const Graph& graph, const PrintOptions& options = {});
std::string Print(Expr expr);

}  // namespace limber
