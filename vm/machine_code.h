#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/abi.h"
#include "vm/program_image.h"
#include "vm/system_memory.h"

namespace limber::vm {

// A program's kernels, ready to call.
struct MachineCode {
  std::string_view instruction_set = "none";
  SystemMemory pages;
  std::vector<abi::Kernel> kernels;
};

// Loads a verified program's best code for this processor, or that which LIMBER_INSTRUCTION_SET
// names.
absl::StatusOr<MachineCode> LoadMachineCode(const ProgramImage& image);

}  // namespace limber::vm
