#pragma once

#include "absl/types/span.h"
#include "compiler/description.h"
#include "compiler/import/options.h"
#include "compiler/ir/builder.h"
#include "third_party/onnx/onnx-ml.pb.h"

namespace limber::onnx_import {

// What to make of axes to which the model gives one name.
enum class SharedNames : uint8_t { kMeanEqual, kMeanNothing };

Description Describe(const onnx::ModelProto& model);

// A parameter for each input. A placeholder, or a name that the model repeats within one input,
// never means anything. A name from the options always does.
Values DeclareInputs(absl::Span<const onnx::ValueInfoProto* const> inputs,
                     const Description& description, const ImportOptions& options,
                     SharedNames shared_names);

// Annotations on outputs are only hints, except that they say which are optional.
Value DeclareOutput(Builder& op, const onnx::ValueInfoProto& output, Value value);

// Whether it is a tensor that nothing can be computed from.
bool LacksRank(Value parameter);

// Stands in for an output that cannot be computed, with its declared type.
Value Placeholder(Builder& op, const onnx::ValueInfoProto& output, const Description& description);

Type TypeWithoutShape(const onnx::TypeProto& declared);

}  // namespace limber::onnx_import
