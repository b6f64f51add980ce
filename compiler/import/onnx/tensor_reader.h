#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/mapped_file.h"
#include "compiler/import/options.h"
#include "compiler/ir/value.h"
#include "formats/array.h"
#include "third_party/onnx/onnx-ml.pb.h"

namespace limber::onnx_import {

// Turns a model's tensors into constants, each once. They point into the model, or into mapped
// files of external data, wherever the bytes are usable as they lie.
class TensorReader {
 public:
  TensorReader(std::shared_ptr<const onnx::ModelProto> model, const std::string& model_path,
               const ImportOptions& options);

  Value Read(const onnx::TensorProto& tensor);
  Value Read(const onnx::SparseTensorProto& tensor);

  // Tells the options of the files of all initializers. Read tells them of any others that it
  // opens.
  void ReportDataFiles(const onnx::GraphProto& graph) const;

 private:
  void ReportDataFile(const std::string& location, bool is_read) const;
  absl::StatusOr<formats::Array> Decode(const onnx::TensorProto& tensor);
  absl::StatusOr<formats::Array> Decode(const onnx::SparseTensorProto& tensor);
  absl::StatusOr<std::shared_ptr<const MappedFile>> OpenDataFile(const std::string& location);

  std::shared_ptr<const onnx::ModelProto> model_;
  std::filesystem::path model_path_;
  const ImportOptions& options_;
  absl::flat_hash_map<std::string, std::shared_ptr<const MappedFile>> files_;
  absl::flat_hash_map<const void*, Value> constants_;
};

}  // namespace limber::onnx_import
