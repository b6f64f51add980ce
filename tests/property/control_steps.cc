// Sizes that come from data, branches, loops and sequences.

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/selection.h"
#include "tests/property/graph_maker.h"

namespace limber {
namespace {

using enum DType;
using primitive::Read;

Dim SizeFromData(GraphMaker& make, Dim at_most) {
  return Clamp(make.op().SizeOf(make.Exact(make.Tensor(kInt64, {}))[{}]), 0, at_most);
}

Condition AnyCondition(GraphMaker& make) {
  if (make.OneIn(2)) return Ne(make.op().SizeOf(make.Exact(make.Tensor(kBool, {}))[{}]), 0);
  const Dim size = make.FreeSize();
  return make.OneOf({size > 7, Eq(size % 2, 0), Ne(size, 1), size < make.FreeSize()});
}

// A few steps that end in the type of `like`, and in its shape too if `same_shape`.
Value StepsTo(GraphMaker& make, Value x, Value like, bool same_shape) {
  Builder& op = make.op();
  const Value y = Convert(op, make.Steps(x, make.Between(0, 2)), like.dtype());
  if (y.shape() == like.shape()) return y;
  if (!same_shape && like.rank() > 0) return make.WithRank(y, like.rank());
  return op.Generate(like.dtype(), like.shape(), [&](const Index& at) {
    const Expr position = Flatten(at, like.shape());
    return If(position < y.count(), y[Unflatten(position, y.shape())], like[at]);
  });
}

Value SliceByData(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  const Dim start = SizeFromData(make, x.dim(axis));
  return Narrow(make.op(), x, axis, start, x.dim(axis) - start);
}

Value Filter(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  if (make.OneIn(3)) return NonZero(make.op(), make.Exact(x));
  return Compress(make.op(), x, make.Exact(make.Tensor(kBool, {x.dim(axis)})), axis);
}

Value Branch(GraphMaker& make, Value x) {
  const bool same_shape = make.OneIn(2);
  auto side = [&] {
    return make.InRegion([&] {
      const Value y = StepsTo(make, x, x, same_shape);
      return Values{y, make.OneIn(3) ? y : x};
    });
  };
  const Values results = make.op().If(AnyCondition(make), side, side);
  if (make.OneIn(2)) make.Remember(results[1]);
  return results[0];
}

Dim AnyTrips(GraphMaker& make) {
  return make.OneIn(3) ? SizeFromData(make, 3) : Min(make.AnySize(), 3);
}

// A loop's body may be built again, and must then make the same choices.
template <typename Body>
Values Repeat(GraphMaker& make, const Values& initial, Body body) {
  const Dim trips = AnyTrips(make);
  const Random start = make;
  return make.op().Loop(trips, initial, [&](Dim trip, const Values& carried) {
    static_cast<Random&>(make) = start;
    Builder::LoopStep step;
    step.carried = make.InRegion([&] {
      Values next = body(trip, carried);
      if (make.OneIn(3)) step.proceed = make.OneIn(2) ? AnyCondition(make) : trip < 1;
      return next;
    });
    return step;
  });
}

Value Iterate(GraphMaker& make, Value x) {
  const Values results =
      Repeat(make, {x, make.Tensor(x.dtype(), x.shape())}, [&](Dim trip, const Values& carried) {
        make.Remember(carried[1]);
        const Value next = StepsTo(make, carried[0], carried[1], /*same_shape=*/true);
        const Value marked =
            Map(make.op(), next, [&](Expr y) { return Max(y, Cast(y.dtype(), trip - 1)); });
        // Swapping them is what a careless register allocator gets wrong.
        return make.OneIn(2) ? Values{carried[1], make.OneOf({carried[0], marked})}
                             : Values{marked, make.OneOf({carried[0], carried[1], marked, x})};
      });
  make.Remember(results[1]);
  return results[0];
}

// As a decoder's cache does.
Value Grow(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  return Repeat(make, {x}, [&](Dim trip, const Values& carried) {
    const Value last = make.OneIn(2) ? ReduceAxes(make.op(), carried[0], {axis}, Op::kMaximum)
                                     : make.Tensor(x.dtype(), x.shape().With(axis, trip + 1));
    return Values{Concat(make.op(), {carried[0], Convert(make.op(), last, x.dtype())}, axis)};
  })[0];
}

Value Inserted(Builder& op, Value sequence, Value tensor, Dim position) {
  Type type = tensor.type();
  type.is_sequence = true;
  return op
      .Add(primitive::SequenceInsert{position}, {sequence, tensor},
           {JoinTypes(sequence.type(), type)})
      .result();
}

Value Collect(GraphMaker& make, Value x) {
  Builder& op = make.op();
  const Type empty = {x.dtype(), {}, Type::Rank::kVacuous, /*is_sequence=*/true};
  const Value first = Inserted(op, op.Add(primitive::NewSequence{}, {}, {empty}).result(), x, 0);
  Value all = Repeat(make, {first, x}, [&](Dim trip, const Values& carried) {
    const Value next = StepsTo(make, carried[1], x, /*same_shape=*/true);
    return Values{Inserted(op, carried[0], next, make.OneIn(2) ? 0 : trip + 1), next};
  })[0];
  if (make.OneIn(4)) make.Keep(make.OneOf({first, all}));
  if (make.OneIn(3)) {
    all = Inserted(op, all, make.Tensor(x.dtype(), x.shape()), 1);
    all = op.Add(primitive::SequenceErase{0}, {all}, {all.type()}).result();
  }
  const Dim length = op.Read(Read::Source::kLength, {all}, Range::NonNegative());
  if (make.OneIn(3)) return op.Add(primitive::SequenceAt{length - 1}, {all}, {x.type()}).result();
  const bool new_axis = make.OneIn(2);
  const int axis = static_cast<int>(make.Below(x.rank() + (new_axis ? 1 : 0)));
  const Shape shape = new_axis ? x.shape().Inserting(axis, kVaries) : x.shape().With(axis, kVaries);
  return op
      .Add(primitive::Concatenate{axis, new_axis}, {all}, {WithFreshSymbols({x.dtype(), shape})})
      .result();
}

}  // namespace

std::vector<Step> ControlSteps() {
  return {
      {"slice by data", 2, 1, SliceByData},
      {"filter", 2, 1, Filter},
      {"if", 4, 0, Branch},
      {"loop", 3, 0, Iterate},
      {"grow", 1, 1, Grow},
      {"sequence", 2, 1, Collect},
  };
}

}  // namespace limber
