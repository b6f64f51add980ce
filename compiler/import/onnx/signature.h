#pragma once

#include "absl/types/span.h"
#include "compiler/import/options.h"
#include "compiler/ir/builder.h"
#include "third_party/onnx/onnx-ml.pb.h"

namespace limber::onnx_import {

// What to make of axes to which the model gives one name.
enum class SharedNames : uint8_t { kMeanEqual, kMeanNothing };

// A parameter for each input. A placeholder, or a name that the model repeats within one input,
// never means anything. A name from `overrides` always does.
Values DeclareInputs(absl::Span<const onnx::ValueInfoProto* const> inputs,
                     absl::Span<const ShapeOverride> overrides, SharedNames shared_names);

// Annotations on outputs are only hints, except that they say which are optional.
Value DeclareOutput(Builder& op, const onnx::ValueInfoProto& output, Value value);

Type TypeWithoutShape(const onnx::TypeProto& declared);

}  // namespace limber::onnx_import
