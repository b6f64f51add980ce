#include "compiler/codegen/llvm/kernel_arguments.h"

namespace limber {

std::string_view KindOf(const Node& node) {
  if (const auto* call = node.As<primitive::Call>()) return call->routine;
  const auto* generate = node.As<primitive::Generate>();
  if (generate == nullptr) return "update";
  if (generate->element.Contains(Op::kReduce)) return "reduce";
  return IsView(generate->element) ? "copy" : "map";
}

}  // namespace limber
