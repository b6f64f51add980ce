#include "compiler/ops/view_writing.h"

#include "compiler/ops/elementwise.h"

namespace limber {

Value WriteThrough(Builder& op, Value base, absl::FunctionRef<Value(Value)> view, Value elements) {
  ExpectSameType(base, elements);
  const Shape shape = view(base).shape();
  RequireShape(op, "elements to write", elements, shape);
  if (Product(shape) == 0) return base;

  // The view of a stand-in, collapsed to one load, tells where each element lies.
  const Value stand_in(base.type());
  Block scratch;
  Expr load = [&] {
    const Builder::RegionScope scope(op, scratch);
    return view(stand_in)[LoopIndex(shape)];
  }();
  while (load.op() == Op::kLoad && ElementOf(load.tensor()) != nullptr) load = Inline(load);
  Expect(load.op() == Op::kLoad && load.tensor() == stand_in,
         "writing through this view is not supported; write to a copy of it");

  if (shape == base.shape() && IndexOf(load) == LoopIndex(shape)) {
    return op.Generate(base.dtype(), shape, [&](const Index& at) { return elements[at]; });
  }
  return op.Update(base, shape, [&](const Index& at, Value) {
    return Builder::Store{IndexOf(load), elements[at]};
  });
}

}  // namespace limber
