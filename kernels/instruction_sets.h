#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace limber {

// A row of instruction_sets.bzl.
struct InstructionSet {
  std::string_view name;
  uint8_t number;
  std::string_view base;  // whose generated code it runs: itself, or the set that it extends
  const char* triple;
  const char* processor;
  int lanes;               // of float32 in a register
  bool (*is_supported)();  // by this processor and its operating system
};

// Best first.
inline constexpr InstructionSet kInstructionSets[] = {
#include "kernels/instruction_sets.inc"
};

// Null if there is none.
constexpr const InstructionSet* FindInstructionSet(std::string_view name) {
  const InstructionSet* found = std::ranges::find(kInstructionSets, name, &InstructionSet::name);
  return found == std::end(kInstructionSets) ? nullptr : found;
}

// What every supported processor has.
inline constexpr const InstructionSet& kBaselineInstructionSet = std::end(kInstructionSets)[-1];

}  // namespace limber
