#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "compiler/import/options.h"
#include "compiler/ir/graph.h"

namespace limber {

// Tells an ONNX, PyTorch or Keras model by its contents, whatever the file is called.
absl::StatusOr<Graph> ImportModel(const std::string& path, const ImportOptions& options);

}  // namespace limber
