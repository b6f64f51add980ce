#pragma once

#include "compiler/import/onnx/node.h"

// How the models of ai.onnx.ml turn scores of [rows, classes] into their outputs. The specification
// says little about one or two classes, so there this follows ONNX Runtime.
namespace limber::onnx_import {

// Numbered as in TreeEnsemble.
enum class PostTransform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

PostTransform PostTransformOf(OnnxNode& node);

// A single column is changed by kProbit only.
Value Transformed(Builder& op, Value scores, PostTransform transform);

// What the first of two classes scores, where a model gives only the second's.
enum class Opposite : uint8_t { kNegative, kComplement };

// Two columns from one. kLogistic always takes the negative, and the softmaxes do nothing.
Value BothClasses(Builder& op, Value score, Opposite opposite, PostTransform transform);

// The labels that are given as strings, or as the integers `integer_name`.
Value ClassLabels(OnnxNode& node, std::string_view integer_name);

// 0 and 1, as the type of `labels` writes them.
Value NumberedLabels(Value labels);

// For each row, the label of its first greatest score.
Value BestLabels(Builder& op, Value scores, Value labels);

// For each row, the second label if `is_second(row)` holds, and else the first.
Value BinaryLabels(Builder& op, Dim rows, Value labels,
                   absl::FunctionRef<Expr(Expr row)> is_second);

}  // namespace limber::onnx_import
