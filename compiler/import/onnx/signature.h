#pragma once

#include "absl/types/span.h"
#include "compiler/import/options.h"
#include "compiler/ir/builder.h"
#include "third_party/onnx/onnx-ml.pb.h"

namespace limber::onnx_import {

// A parameter for each input. Axes that share a name share a symbol, unless the name is a
// placeholder or the model repeats it within one input.
Values DeclareInputs(absl::Span<const onnx::ValueInfoProto* const> inputs,
                     absl::Span<const ShapeOverride> overrides);

// Annotations on outputs are only hints, except that they say which are optional.
Value DeclareOutput(Builder& op, const onnx::ValueInfoProto& output, Value value);

Type TypeWithoutShape(const onnx::TypeProto& declared);

}  // namespace limber::onnx_import
