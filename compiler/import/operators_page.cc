// Prints docs/operators.md.

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/import/onnx/limits.h"
#include "compiler/import/onnx/node.h"

namespace limber::onnx_import {
namespace {

constexpr std::string_view kPage = R"(# Operators

<!-- Generated: tools/bazel run //compiler/import:operators_page > docs/operators.md -->

## ONNX

Limber imports these operators of the default domain, each with the meaning that it has in the
model's opset, from 6 to %d. `vmc` lists any others that a model needs, with their nodes.
[ONNX models](onnx.md) says what is refused, and what Limber does where the specification is open.

| Family | Operators |
| --- | --- |
)";

void PrintPage() {
  absl::PrintF(kPage, kNewestOpset);
  std::vector<OnnxFamily> families(OnnxFamilies().begin(), OnnxFamilies().end());
  std::ranges::sort(families, {}, &OnnxFamily::title);
  for (const OnnxFamily& family : families) {
    std::vector<std::string_view> names;
    for (const OnnxOperator& row : family.operators) names.push_back(row.name);
    std::ranges::sort(names);
    absl::PrintF("| %s | %s |\n", family.title, absl::StrJoin(names, ", "));
  }
}

}  // namespace
}  // namespace limber::onnx_import

int main() { limber::onnx_import::PrintPage(); }
