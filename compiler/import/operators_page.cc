// Prints docs/operators.md.

#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/import/keras/import.h"
#include "compiler/import/onnx/limits.h"
#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/microsoft_domains.h"
#include "compiler/import/onnx/operators/ml_arguments.h"
#include "compiler/import/torch/import.h"

namespace limber {
namespace {

constexpr std::string_view kOnnx = R"(# Operators

<!-- Generated: tools/bazel run //compiler/import:operators_page > docs/operators.md -->

`vmc` lists any others that a model needs, with their nodes.

## ONNX

These operators of the default domain each have the meaning of the model's opset, from 6 to %d.
[ONNX models](onnx.md) says what is refused, and what Limber does where the specification is open.
)";

constexpr std::string_view kMl = R"(
## Classical machine learning

skl2onnx, onnxmltools and CatBoost write these operators of the domain `ai.onnx.ml`.
[ONNX models](onnx.md#classical-machine-learning) says what they compute where the specification is open.
)";

constexpr std::string_view kMicrosoft = R"(
## ONNX Runtime

ONNX Runtime's tools write these operators, of the domain `com.microsoft` unless another is named.
[ONNX models](onnx.md#onnx-runtimes-operators) says where Limber differs from ONNX Runtime.
)";

constexpr std::string_view kTorch = R"(
## PyTorch

[PyTorch models](pytorch.md) says how to export one, and what is refused.
)";

constexpr std::string_view kKeras = R"(
## Keras

[Keras models](keras.md) says how to save one, and what is refused.
)";

Catalog OnnxCatalog(std::string_view domain) {
  Catalog catalog;
  for (const onnx_import::OnnxFamily& family : onnx_import::OnnxFamilies()) {
    if (family.domain != domain) continue;
    for (const auto& row : family.operators) catalog[std::string(family.title)].emplace(row.name);
  }
  return catalog;
}

Catalog MicrosoftCatalog() {
  Catalog catalog = OnnxCatalog(onnx_import::kMicrosoftDomain);
  catalog.merge(OnnxCatalog(onnx_import::kBlockedDomain));
  catalog.merge(OnnxCatalog(onnx_import::kChannelsLastDomain));
  return catalog;
}

void PrintSection(std::string_view introduction, const Catalog& catalog) {
  absl::PrintF("%s\n| Family | Names |\n| --- | --- |\n", introduction);
  for (const auto& [family, names] : catalog) {
    absl::PrintF("| %s | %s |\n", family, absl::StrJoin(names, ", "));
  }
}

void PrintPage() {
  PrintSection(absl::StrFormat(kOnnx, onnx_import::kNewestOpset), OnnxCatalog(""));
  PrintSection(kMl, OnnxCatalog(onnx_import::kMlDomain));
  PrintSection(kMicrosoft, MicrosoftCatalog());
  PrintSection(kTorch, TorchCatalog());
  PrintSection(kKeras, KerasCatalog());
}

}  // namespace
}  // namespace limber

int main() { limber::PrintPage(); }
