#pragma once

#include <map>
#include <memory>
#include <string>

#include "compiler/import/torch/archive.h"
#include "compiler/import/torch/program.h"
#include "compiler/ir/builder.h"

namespace limber::torch_import {

// The elements of parameters, buffers and constants. Each entry is read once, and shared by all
// the tensors that lie in it.
class Weights {
 public:
  explicit Weights(Archive& archive) : archive_(archive) {}

  // A constant, or a view of one if the tensor is not row-major.
  Value Read(Builder& op, const StoredTensor& stored);
  // Always a constant.
  Value ReadRowMajor(const StoredTensor& stored);

  // Equal for tied tensors.
  static std::string Identity(const StoredTensor& stored);

 private:
  struct Strided {
    Value memory;  // from the first element to the last
    Shape shape;
    Shape strides;

    Expr Position(const Index& at) const;
    bool IsRowMajor() const;
  };

  Strided Locate(const StoredTensor& stored);

  Archive& archive_;
  std::map<std::string, std::shared_ptr<const std::string>> entries_;
};

}  // namespace limber::torch_import
