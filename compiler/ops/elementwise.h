#pragma once

#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"

namespace limber {

// The shape that two broadcast to, by NumPy's rule.
Shape BroadcastShapes(Builder& op, const Shape& a, const Shape& b);

// Requires that `input` has just this shape. `name` is for the message.
void RequireShape(Builder& op, std::string_view name, Value input, const Shape& shape);

// Requires that `input` broadcasts to `shape` without changing it.
void RequireBroadcastsTo(Builder& op, Value input, const Shape& shape);

// The element of `input` that broadcasts to `at` in `shape`.
Expr Broadcasted(Value input, const Shape& shape, const Index& at);

// Applies `function` to the elements of the inputs, broadcast against each other.
Value MapAll(Builder& op, DType dtype, const Values& inputs,
             absl::FunctionRef<Expr(const std::vector<Expr>&)> function);

// The same for one or two inputs. Without `dtype`, the result has the first input's.
Value Map(Builder& op, Value x, absl::FunctionRef<Expr(Expr)> function,
          std::optional<DType> dtype = std::nullopt);
Value Map(Builder& op, Value a, Value b, absl::FunctionRef<Expr(Expr, Expr)> function,
          std::optional<DType> dtype = std::nullopt);

Value Convert(Builder& op, Value x, DType dtype);
Value Full(Builder& op, DType dtype, const Shape& shape, Expr element);

// Both sides are read whatever the condition is.
Value Where(Builder& op, Value condition, Value if_true, Value if_false);

// The element of a tensor that must have just one. `name` is for the message.
Expr SoleElement(Builder& op, Value x, std::string_view name);

void ExpectSameType(Value a, Value b);
void ExpectFloat(Value x);

}  // namespace limber
