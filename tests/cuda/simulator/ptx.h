#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "base/dtype.h"

// The PTX that LLVM writes for Limber's kernels, read and run as NVIDIA's PTX ISA describes it.
namespace limber::simulator {

// An address in the memory of a block or a thread has one of these above its offset.
enum class Space : uint64_t { kParameter = 1, kShared, kLocal };
inline constexpr int kOffsetBits = 32;

// Constants, labels and the addresses of variables are registers too.
using Register = int;
enum : Register { kThreadIndex, kBlockIndex, kBlockCount, kTrue };

struct Instruction {
  enum class Kind {
    kCompute,
    kMove,
    kLoad,
    kStore,
    kSwap,
    kBranch,
    kReturn,
    kBarrier,
    kShuffle,
    kProduct
  };
  using Function = uint64_t (*)(const Instruction&, uint64_t, uint64_t, uint64_t, uint64_t);

  bool Has(std::string_view word) const;

  std::string text;
  std::vector<std::string> words;  // of its name, such as "cvt", "rn", "f32", "s64"
  Kind kind = Kind::kCompute;
  Function function = nullptr;
  // The first type and the last that it names.
  DType type = DType::kUInt64;
  DType source_type = DType::kUInt64;
  bool is_pair = false;  // as "f16x2" is
  Register guard = kTrue;
  bool guard_is_negated = false;
  // Each is a register, a vector of them, or an address as a base and an offset.
  std::vector<std::vector<Register>> operands;
};

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::vector<uint64_t> registers;  // as a thread starts
  size_t parameter_bytes = 0;
  size_t shared_bytes = 0;
  size_t local_bytes = 0;
  unsigned block_threads = 0;
};

struct Module {
  std::map<std::string, Kernel> kernels;
  std::map<std::string, uint64_t, std::less<>> globals;  // each allocated on the device
};

Module ParsePtx(std::string_view text);

// A register's bits as a value of `type` that is sign-extended or zero-extended to 64 bits.
uint64_t Extend(DType type, uint64_t bits);
// What computes the result of an instruction from its sources.
Instruction::Function FunctionOf(const Instruction& instruction);

void RunGrid(const Kernel& kernel, unsigned blocks, absl::Span<const uint64_t> parameters);

}  // namespace limber::simulator
