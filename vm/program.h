#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/device.h"
#include "base/dtype.h"

namespace limber {

namespace vm {
struct Executable;
}

// An input or output of a model.
struct Port {
  struct Axis {
    int64_t size = -1;  // -1 unless it is fixed
    int symbol = -1;    // Input axes with the same symbol must be equal; -1 is no symbol.
    std::string name;   // the model's name for it, or an output's formula; may be empty
  };

  std::string name;
  DType dtype = DType::kFloat32;
  bool is_sequence = false;
  bool is_optional = false;
  bool has_rank = true;    // if not, `axes` says nothing
  std::vector<Axis> axes;  // for a sequence, those of every element
};

// Such as "float32[batch, 3]" or "optional sequence of int64[...]".
std::string DescribeType(const Port& port);

// A compiled model. Immutable, so any number of threads and sessions may share one.
class Program {
 public:
  // Checks every byte of a `.vmb` file and maps it. It holds machine code: load only files that you
  // would run. While the Program lives, the file may be replaced or deleted, but not rewritten.
  static absl::StatusOr<std::shared_ptr<const Program>> Load(const std::string& path);

  explicit Program(std::unique_ptr<const vm::Executable> executable);
  ~Program();

  absl::Span<const Port> inputs() const;
  absl::Span<const Port> outputs() const;
  // What each Session keeps from run to run, with its axes in the order in which they are stored.
  absl::Span<const Port> states() const;

  // What it was compiled for. A program for the GPU takes tensors from either device.
  Device device() const;

  // Of the CPU code that was loaded: "avx2" or "avx512", or "none" for a model without kernels.
  std::string_view instruction_set() const;

  // For the VM's own use.
  const vm::Executable& executable() const { return *executable_; }

 private:
  std::unique_ptr<const vm::Executable> executable_;
};

}  // namespace limber
