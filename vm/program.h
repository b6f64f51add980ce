#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/device.h"
#include "base/dtype.h"
#include "vm/tensor.h"

namespace limber {

namespace vm {
struct Executable;
}

// An input or output of a model.
struct Port {
  struct Axis {
    int64_t size = -1;        // -1 unless it is fixed
    int symbol = -1;          // Input axes with the same symbol must be equal; -1 is no symbol.
    std::string name;         // the model's name for it, or a short formula; may be empty
    bool may_differ = false;  // from the others with its symbol, wherever the operators allow
  };

  std::string name;
  DType dtype = DType::kFloat32;
  bool is_sequence = false;
  bool is_optional = false;
  bool has_rank = true;    // if not, `axes` says nothing
  std::vector<Axis> axes;  // for a sequence, those of every element
  // An input that the model updates in place, as a PyTorch program may. A run that succeeds writes
  // the new elements to the caller's tensor.
  bool is_written = false;
  // The sizes and names that an ONNX model declares, if it declares a rank. They need not be true.
  std::optional<std::vector<Axis>> declared_axes;
  // If the model has maps here, each is a row of a matrix, and these strings or int64s are the keys
  // of its columns.
  std::optional<Tensor> keys;
};

// What an ONNX model says of itself.
struct Metadata {
  std::string producer_name;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  int64_t version = 0;
  std::map<std::string, std::string> properties;
};

// Such as "float32[batch, 3]" or "optional sequence of int64[...]".
std::string DescribeType(const Port& port);

struct LoadOptions {
  // Maps the weights instead of reading them, so that processes share one copy. While the Program
  // lives, the file may then be deleted or renamed over, but rewriting it, as `cp` does, changes
  // the results or kills the process.
  bool map_file = false;
};

// A compiled model. Immutable, so any number of threads and sessions may share one.
class Program {
 public:
  // Reads a `.vmb` file and checks every byte. It holds machine code: load only files that you
  // would run.
  static absl::StatusOr<std::shared_ptr<const Program>> Load(const std::string& path,
                                                             const LoadOptions& options = {});

  explicit Program(std::unique_ptr<const vm::Executable> executable);
  ~Program();

  absl::Span<const Port> inputs() const;
  absl::Span<const Port> outputs() const;
  // What each State keeps from run to run, with its axes in the order in which they are stored.
  absl::Span<const Port> states() const;

  const Metadata& metadata() const;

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
