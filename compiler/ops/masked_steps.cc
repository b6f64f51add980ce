#include "compiler/ops/masked_steps.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/scan.h"

namespace limber {

MaskedSteps::MaskedSteps(Builder& op, Value mask) : mask_(mask) {
  Expect(mask.rank() == 2 && mask.dtype() == DType::kBool,
         "expected a mask of bool[batch, steps], got ", mask.type());
  lengths_ = Summarize(op, Convert(op, mask, DType::kInt64), Statistic::kSum, {1},
                       /*keep_axes=*/false);
}

Value MaskedSteps::Pack(Builder& op, Value x) const {
  RequireShape(op, "a mask", mask_, x.shape().Before(2));
  const Value is_skipped = Map(op, mask_, [](Expr kept) { return !kept; }, DType::kInt64);
  const Value order = op.Sort(is_skipped, mask_.dim(1));
  return op.Generate(x.dtype(), x.shape().Without(1).Inserting(0, x.dim(1)), [&](const Index& at) {
    return x[at.From(1).Inserting(1, order[{at[1], at[0]}])];
  });
}

Value MaskedSteps::Unpack(Builder& op, Value packed, bool zero_skipped) const {
  const Shape shape = packed.shape().From(1).Inserting(1, packed.dim(0));
  RequireShape(op, "a mask", mask_, shape.Before(2));
  const Value kept_so_far = Accumulate(op, Convert(op, mask_, DType::kInt64), 1, Op::kAdd);
  return op.Generate(packed.dtype(), shape, [&](const Index& at) {
    const Expr count = kept_so_far[at.Before(2)];
    return Select(zero_skipped ? mask_[at.Before(2)] : count > 0,
                  packed[at.Without(1).Inserting(0, Max(count - 1, 0))], 0);
  });
}

}  // namespace limber
