#pragma once

#include <string>

#include "compiler/backends/routine_call.h"
#include "kernels/cpu/block_matmul.h"

namespace limber {

// A constant matrix of integers, with a scale and a zero point for each block of a column, packed
// as kernels/cpu/block_matmul.h says. Its factor or weights are [1, depth, columns].
class BlockWeights {
 public:
  // All that is known of it, as the arguments of a call.
  struct Parts {
    Dim bits;
    Dim left_bits;  // of what the rows are rounded to
    Pointer<const float> depth_scales;
    Pointer<const uint32_t> values;
    cpu::ScaleFormat scale_format = cpu::ScaleFormat::kCompact;
    Pointer<const void> scales;  // null if the sums are integers
    Pointer<const uint8_t> zero_points;
  };
  explicit BlockWeights(const Parts& parts) : parts_(parts) {}

  // Whether the factor has blocks that this can take as they are.
  static bool CanHold(const composite::Factor& factor);
  static bool CanHoldShape(const Shape& shape);

  // Exactly the factor. With `rounds_rows`, it is multiplied by integers.
  static BlockWeights Of(Builder& op, const composite::Factor& factor, bool rounds_rows);

  // Floats, rounded to 4, 8 or 16 bits.
  static BlockWeights Rounding(Builder& op, Value weights, int bits);

  const Parts& parts() const { return parts_; }
  int bits() const { return static_cast<int>(layout().bits); }

  // For the CPU's "block_matmul".
  std::string routine() const;
  cpu::BlockProductOf<Symbolic> Product(Dim columns, primitive::Call::Hook epilogue) const;

  // A weight's integer, as one of `dtype`.
  Expr ValueAt(DType dtype, Expr k, Expr column) const;
  // The weight, and the three float32 numbers whose product it is.
  Expr WeightAt(Expr k, Expr column) const;
  Expr LevelAt(Expr k, Expr column) const;
  Expr ScaleAt(Expr k, Expr column) const;
  Expr DepthScaleAt(Expr k) const;

 private:
  BlockWeights(int bits, bool rounds_rows);

  cpu::BlockLayout layout() const {
    return {parts_.left_bits.constant_term(), parts_.bits.constant_term()};
  }
  Expr StoredScaleAt(Expr k, Expr column) const;
  void PackValues(Builder& op, const Shape& shape,
                  absl::FunctionRef<Expr(Expr k, Expr column)> value);

  Parts parts_;
};

}  // namespace limber
