#pragma once

#include <algorithm>
#include <string>

#include "compiler/backends/routine_call.h"
#include "kernels/cpu/block_matmul.h"

namespace limber {

// A constant matrix as "block_matmul" reads it. Its factor or weights are [1, depth, columns].
class BlockWeights {
 public:
  // Whether the routine can take this factor as it is.
  static bool CanHold(const composite::Factor& factor);
  static bool CanHoldShape(const Shape& shape);

  // Exactly the factor. With `rounds_rows`, it is multiplied by integers.
  static BlockWeights Of(Builder& op, const composite::Factor& factor, bool rounds_rows);

  // Floats, rounded to 4, 8 or 16 bits.
  static BlockWeights Rounding(Builder& op, Value weights, int bits);

  int bits() const { return static_cast<int>(layout_.bits); }
  std::string routine() const;
  cpu::BlockProductOf<Symbolic> Product(Dim columns, primitive::Call::Hook epilogue) const;

  // A weight's integer, as one of `dtype`.
  Expr ValueAt(DType dtype, Expr k, Expr column) const;
  // What a weight has been rounded to.
  Expr RoundedAt(Expr k, Expr column) const;

 private:
  BlockWeights(int bits, bool rounds_rows)
      : layout_{rounds_rows ? std::min(2 * bits, 16) : 32, bits} {}

  Expr ScaleAt(Expr k, Expr column) const;
  void PackValues(Builder& op, const Shape& shape,
                  absl::FunctionRef<Expr(Expr k, Expr column)> value);

  cpu::BlockLayout layout_;
  Value depth_scales_;
  Value values_;
  cpu::ScaleFormat scale_format_ = cpu::ScaleFormat::kCompact;
  Value scales_;
  Value zero_points_;
};

}  // namespace limber
