#pragma once

#include <optional>
#include <string_view>

#include "compiler/import/onnx/node.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {

// A list whose length the operator implies, so that the model need not fix it.
inline Shape SizesOfLength(Builder& op, Value list, std::optional<int> length) {
  if (!length || list.rank() != 1 || list.dim(0).constant()) return op.SizesOf(list);
  op.Require(Eq(list.dim(0), *length), "expected a list of ", *length, ", got ", list.shape());
  return op.SizesOf(Narrow(op, list, 0, 0, *length));
}

// A list of integers that was the attribute `name` until opset `since` made it an input.
inline std::optional<Shape> FindSizes(Builder& op, OnnxNode& node, std::string_view name,
                                      size_t input, int since, std::optional<int> length = {}) {
  if (node.opset() >= since) {
    const Value list = node.optional_input(input);
    return list ? std::optional(SizesOfLength(op, list, length)) : std::nullopt;
  }
  Expect(!node.optional_input(input), "'", name, "' is an attribute before opset ", since);
  const auto list = node.Find<std::vector<int64_t>>(name);
  return list ? std::optional(Shape(list->begin(), list->end())) : std::nullopt;
}

inline Shape GetSizes(Builder& op, OnnxNode& node, std::string_view name, size_t input, int since,
                      std::optional<int> length = {}) {
  std::optional<Shape> sizes = FindSizes(op, node, name, input, since, length);
  if (!sizes) Refuse("'", name, "' is missing");
  return *std::move(sizes);
}

// 0, 1, ... count - 1: what a list of axes that is left out stands for.
inline Shape FirstAxes(int count) {
  const Axes axes = AxisRange(0, count);
  return {axes.begin(), axes.end()};
}

// The first input of an operator that only takes images with two spatial axes.
inline Value Images(const OnnxNode& node) {
  const Value x = node.input(0);
  Expect(x.rank() == 4, "expected images of rank 4, got ", x.type());
  return x;
}

// A matrix input, transposed if the attribute `transposed` says so.
inline Value GemmFactor(Builder& op, OnnxNode& node, int input, std::string_view transposed) {
  const Value x = node.input(input);
  Expect(x.rank() == 2, "expected a matrix for input ", input, ", got ", x.type());
  return node.Flag(transposed) ? Transpose(op, x, {1, 0}) : x;
}

}  // namespace limber::onnx_import
