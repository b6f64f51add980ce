// These only check what compiler/import/onnx/maps.h assumes, since a map is a row already.

#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/ml_arguments.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

Outputs AsRows(Builder& op, OnnxNode& node, std::string_view strings, std::string_view numbers) {
  const auto texts = node.Find<std::vector<std::string>>(strings);
  const Dim keys = (texts ? texts->size() : 0) + node.Ints(numbers, {}).size();
  const Value x = node.input(0);
  Expect(x.rank() == 1 || x.rank() == 2, "expected a tensor of rank 1 or 2, got ", x.type());
  op.Require(Eq(x.dim(-1), keys), "expected a column for each of ", keys, " keys, got ", x.shape());
  return Reshape(op, x, {x.rank() == 2 ? x.dim(0) : 1, keys});
}

Outputs AdaptDictVectorizer(Builder& op, OnnxNode& node) {
  return AsRows(op, node, "string_vocabulary", "int64_vocabulary");
}

Outputs AdaptZipMap(Builder& op, OnnxNode& node) {
  return AsRows(op, node, "classlabels_strings", "classlabels_int64s");
}

constexpr OnnxOperator kOperators[] = {
    {"DictVectorizer", 1, AdaptDictVectorizer},
    {"ZipMap", 1, AdaptZipMap},
};

const OnnxFamily kFamily("Maps", kOperators, kMlDomain);

}  // namespace
}  // namespace limber::onnx_import
