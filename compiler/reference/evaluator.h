#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"
#include "compiler/reference/array.h"
#include "vm/tensor.h"

namespace limber::reference {

// Runs a graph node by node and element by element: slow, plain, and the oracle for tests. Each
// seed that the graph reads is 0. The error's code tells what went wrong:
//
//   kInvalidArgument     bad inputs: a wrong shape, a failed Require, or a Fault
//   kOutOfRange          a load, store or position that the graph should have ruled out
//   kInternal            any other flaw in the graph, such as a value that belies its type
//   kFailedPrecondition  no one answer: an index, a size or an order depends on rounding
//   kUnimplemented       a Call, whose meaning lies outside the graph
absl::StatusOr<std::vector<Datum>> Evaluate(const Graph& graph, absl::Span<const OwnedValue> inputs,
                                            Device target = Device::kCpu);

}  // namespace limber::reference
