#pragma once

#include <optional>

#include "compiler/codegen/llvm/llvm_function.h"

// Loads and stores of elements in the lanes that are active.
namespace limber {

struct Lanes {
  int count = 0;                  // 0 in scalar code
  std::optional<LlvmValue> mask;  // without one, all are active

  LlvmValue active() const { return mask.value_or(LlvmValue::Literal({"i1", count}, 1)); }
};

struct Buffer {
  LlvmValue base;
  DType dtype;
  bool read_only;  // which lets LLVM move its loads out of loops
  int alignment;   // in bytes, of the adjacent lanes that are about to be loaded or stored
};

// 0, 1, 2, ...
LlvmValue LaneNumbers(int count, std::string_view element = "i64");

// Lanes that are not active are not touched, and load some value.
LlvmValue LoadAdjacent(LlvmFunction& code, const Buffer& buffer, const LlvmValue& offset,
                       const Lanes& lanes);
LlvmValue LoadStrided(LlvmFunction& code, const Buffer& buffer, const LlvmValue& offset,
                      const LlvmValue& stride, const Lanes& lanes);
// For a small stride. It reads nothing outside the span from the first lane to the last.
LlvmValue LoadShuffled(LlvmFunction& code, const Buffer& buffer, const LlvmValue& offset,
                       int stride, const Lanes& lanes);
LlvmValue LoadScattered(LlvmFunction& code, const Buffer& buffer, const LlvmValue& offsets,
                        const Lanes& lanes);
void StoreAdjacent(LlvmFunction& code, const Buffer& buffer, const LlvmValue& offset,
                   const LlvmValue& value, const Lanes& lanes);

}  // namespace limber
