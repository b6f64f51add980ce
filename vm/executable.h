#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "kernels/abi.h"
#include "shapefn/shape_function.h"
#include "strings/matcher.h"
#include "vm/machine_code.h"
#include "vm/program.h"
#include "vm/program_image.h"
#include "vm/slot.h"
#include "vm/string_table.h"

namespace limber::vm {

// A verified program, with its tables in the form that the interpreter reads.
struct Executable {
  struct CallSite {
    abi::Kernel kernel;  // if it is the CPU's
    Device device;
    std::string_view name;
    std::vector<std::string_view> origins;
  };

  ProgramImage image;
  MachineCode machine_code;
  std::shared_ptr<const cuda::Module> gpu_module;
  std::vector<SystemMemory> gpu_constants;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> states;
  std::vector<ShapeFunction> shape_functions;
  std::vector<Slot> constants;  // borrowed from the segments, so loading one counts no reference
  std::vector<CallSite> call_sites;
  NumberedStrings strings;
  std::vector<limber::strings::Matcher> matchers;
  Metadata metadata;
};

// Verifies the image and prepares all but its GPU's part.
absl::StatusOr<std::unique_ptr<Executable>> LoadOnCpu(ProgramImage image);

}  // namespace limber::vm
