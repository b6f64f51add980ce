#pragma once

#include "compiler/ir/value.h"
#include "third_party/onnx/onnx-ml.pb.h"

// Limber has no maps. A model may only take one through a DictVectorizer, or give some from a
// ZipMap, and then its keys are constant: each map is a row of a matrix.
namespace limber::onnx_import {

// A constant, or no value if that input or output holds no maps.
Value KeysOfInput(const onnx::GraphProto& graph, const onnx::ValueInfoProto& input);
Value KeysOfOutput(const onnx::GraphProto& graph, const onnx::ValueInfoProto& output);

}  // namespace limber::onnx_import
