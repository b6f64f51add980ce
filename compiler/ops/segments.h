#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// Combines each of `terms` with `initial` and the others of its segment, by kAdd, kMultiply,
// kMinimum or kMaximum. The result has `count` segments along `axis`. `segments` broadcasts to the
// terms, and one that is out of range drops its term.
Value CombineSegments(Builder& op, Value terms, Value segments, int64_t axis, Dim count, Op combine,
                      Expr initial);

}  // namespace limber
