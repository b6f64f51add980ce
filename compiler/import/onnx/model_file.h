#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "third_party/onnx/onnx-ml.pb.h"

namespace limber::onnx_import {

// For a file that is not a whole ONNX model, the error says what it seems to be.
absl::StatusOr<std::shared_ptr<const onnx::ModelProto>> ReadModelFile(const std::string& path);

}  // namespace limber::onnx_import
