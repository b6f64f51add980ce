#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "base/dtype.h"
#include "kernels/abi.h"
#include "kernels/cpu/routines.h"

// Runs routines without the compiler or the VM, for their tests and benchmarks.
namespace limber::cpu {

// Memory between two pages that fault, and touching one of them.
class GuardedBytes {
 public:
  enum class Touch { kStart, kEnd };

  GuardedBytes(size_t size, Touch touch);

  std::byte* data() const { return data_; }

 private:
  std::shared_ptr<std::byte> mapping_;
  std::byte* data_;
};

// A routine's image, ready to call. Its tasks all run on the calling thread, last first.
class Routine {
 public:
  Routine(absl::Span<const std::byte> image, int64_t threads);

  // What the hook of `hook()` does.
  void OnTile(std::function<void(const Tile&)> action) { on_tile_ = std::move(action); }
  static TileHook hook();

  // Matrices that start `batch_stride` Words apart. Each operand of a call has its own `slot`, 0
  // to 3.
  Matrices Strided(int slot, void* first, int64_t batch_stride, int64_t row_stride);

  void Run(const void* arguments);

 private:
  static constexpr int kSlots = 4;

  struct Runtime : abi::Runtime {
    void* scratch;
  };

  GuardedBytes code_;
  GuardedBytes scratch_;
  Runtime runtime_;
  std::function<void(const Tile&)> on_tile_;
  void* buffers_[kSlots + 1] = {};  // the last is this object
  int64_t batch_strides_[kSlots] = {};
};

int64_t PackedSize(int64_t depth, int64_t columns);

// The types that a tile multiplies.
struct Factors {
  DType left = DType::kFloat32;
  DType right = DType::kFloat32;

  int64_t step() const { return sizeof(Word) / ByteSize(left); }
};

// Those of each build of a routine.
std::vector<Factors> FactorsOf(std::string_view routine);

// The numbers as elements of `dtype`, which must hold them.
std::vector<std::byte> Encode(DType dtype, absl::Span<const float> numbers);

// Row-major [depth, columns] matrices in the order of their panels.
std::vector<float> Pack(absl::Span<const float> matrices, int64_t batches, int64_t depth,
                        int64_t columns, int64_t step = 1);

// The sum of each column of packed matrices.
std::vector<int32_t> ColumnSums(absl::Span<const float> packed, int64_t panels, int64_t step);

// Fills with seeded values between -scale and scale.
void Randomize(absl::Span<float> values, float scale = 1);

}  // namespace limber::cpu
