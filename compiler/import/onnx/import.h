#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "compiler/import/options.h"
#include "compiler/ir/graph.h"

namespace limber {

// Reads an ONNX model, and any external data in its folder. The graph's constants keep their bytes
// alive. An error names the file, the input or the node at fault.
absl::StatusOr<Graph> ImportOnnx(const std::string& path, const ImportOptions& options);

}  // namespace limber
