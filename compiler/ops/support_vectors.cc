#include "compiler/ops/support_vectors.h"

#include "compiler/ops/activation.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"

namespace limber {
namespace {

constexpr DType kFloat32 = DType::kFloat32;

// [classes, classes]: the pair that two classes form in either order, and 0 on the diagonal.
Value PairNumbers(int64_t classes) {
  std::vector<int64_t> numbers(classes * classes);
  int64_t pair = 0;
  for (int64_t a = 0; a < classes; ++a) {
    for (int64_t b = a + 1; b < classes; ++b, ++pair)
      numbers[a * classes + b] = numbers[b * classes + a] = pair;
  }
  return Table({classes, classes}, std::move(numbers));
}

// The probabilities p of each row minimise p'Qp while they sum to 1. libsvm's iteration stops well
// short of that, so its results take these very steps. The rows are the last axis of each tensor.
Value MinimizeOnSimplex(Builder& op, Value q) {
  constexpr int kMaxSweeps = 100;
  const Dim classes = q.dim(0);
  const Shape shape = q.shape().From(1);
  const Shape rows = shape.From(1);
  const double tolerance = 0.005 / static_cast<double>(classes.constant_term());
  auto dot = [&](Value p, Value qp, Expr row) {
    return Reduce(Op::kAdd, classes, [&](Expr c) { return p[{c, row}] * qp[{c, row}]; });
  };

  auto sweep = [&](Dim, const Values& carried) -> Builder::LoopStep {
    const Value start = carried[0];
    const Value product = op.Generate(kFloat32, shape, [&](const Index& at) {
      return Reduce(Op::kAdd, classes,
                    [&](Expr c) { return q[{at[0], c, at[1]}] * start[{c, at[1]}]; });
    });
    const Value is_open = op.Generate(DType::kBool, rows, [&](const Index& at) {
      const Expr mean = dot(start, product, at[0]);
      return Reduce(Op::kMaximum, classes,
                    [&](Expr c) { return Abs(product[{c, at[0]}] - mean); }) >= tolerance;
    });
    const Condition any_open = op.SizeOf(Reduce(Op::kAdd, rows[0], [&](Expr row) {
      return Cast(DType::kInt64, is_open[{row}]);
    })) > 0;

    auto adjust = [&](Dim c, const Values& state) -> Builder::LoopStep {
      const Value p = state[0];
      const Value qp = state[1];
      const Value change = op.Generate(kFloat32, rows, [&](const Index& at) {
        return Select(is_open[at], (dot(p, qp, at[0]) - qp[{c, at[0]}]) / q[{c, c, at[0]}], 0);
      });
      auto moved = [&](Value x, Builder::Element direction) {
        return op.Generate(kFloat32, shape, [&](const Index& at) {
          const Expr step = change[{at[1]}];
          return Select(is_open[{at[1]}], (x[at] + step * direction(at)) / (1 + step), x[at]);
        });
      };
      return {{moved(p, [&](const Index& at) { return Cast(kFloat32, Eq(at[0], Expr(c))); }),
               moved(qp, [&](const Index& at) { return q[at.Inserting(0, c)]; })}};
    };
    return {{op.Loop(Select(any_open, classes, Dim(0)), {start, product}, adjust)[0]}, any_open};
  };
  const Value uniform = Full(op, kFloat32, shape, 1 / Cast(kFloat32, classes));
  return op.Loop(kMaxSweeps, {uniform}, sweep)[0];
}

}  // namespace

Value SquaredDistances(Builder& op, Value a, Value b) {
  ExpectFloat(a);
  ExpectSameType(a, b);
  Expect(a.rank() == 2 && b.rank() == 2, "expected two matrices, got ", a.type(), " and ",
         b.type());
  op.Require(Eq(a.dim(1), b.dim(1)), "expected rows of one length, got ", a.shape(), " and ",
             b.shape());
  return op.Generate(a.dtype(), {a.dim(0), b.dim(0)}, [&](const Index& at) {
    return Reduce(Op::kAdd, b.dim(1),
                  [&](Expr k) { return Square(a[{at[0], k}] - b[{at[1], k}]); });
  });
}

Value KernelValues(Builder& op, Value rows, Value vectors, const SvmKernel& kernel) {
  using enum SvmKernel::Kind;
  if (kernel.kind == kRadial) {
    return Map(op, SquaredDistances(op, rows, vectors),
               [&](Expr distance) { return Exp(distance * -kernel.gamma); });
  }
  const Value products = MatMul(op, rows, Transpose(op, vectors, {1, 0}));
  if (kernel.kind == kLinear) return products;
  return Map(op, products, [&](Expr product) {
    const Expr shifted = product * kernel.gamma + kernel.offset;
    return kernel.kind == kSigmoid ? Tanh(shifted) : Power(shifted, kernel.degree);
  });
}

Value PairwiseDecisions(Builder& op, Value kernel_values, const std::vector<int64_t>& class_sizes,
                        Value coefficients, Value intercepts) {
  // What the vectors of each class add against each of the others.
  Values parts;
  int64_t first = 0;
  for (const int64_t size : class_sizes) {
    parts.push_back(MatMul(op, Narrow(op, kernel_values, 1, first, size),
                           Transpose(op, Narrow(op, coefficients, 1, first, size), {1, 0})));
    first += size;
  }
  const Value sums = Concat(op, parts, 1);

  const int64_t others = std::ssize(class_sizes) - 1;
  std::vector<int64_t> halves;
  for (int64_t a = 0; a < others; ++a) {
    for (int64_t b = a + 1; b <= others; ++b)
      halves.insert(halves.end(), {a * others + b - 1, b * others + a});
  }
  const Value columns = Table({intercepts.dim(0), 2}, std::move(halves));
  return op.Generate(kFloat32, {sums.dim(0), intercepts.dim(0)}, [&](const Index& at) {
    auto half = [&](int which) { return sums[{at[0], columns[{at[1], which}]}]; };
    return half(0) + half(1) + intercepts[{at[1]}];
  });
}

Value CountVotes(Builder& op, Value decisions, int64_t classes) {
  const Value pairs = PairNumbers(classes);
  return op.Generate(DType::kInt32, {decisions.dim(0), classes}, [&](const Index& at) {
    return Reduce(Op::kAdd, classes, [&](Expr other) {
      const Expr first_wins = decisions[{at[0], pairs[{at[1], other}]}] > 0;
      return Cast(DType::kInt32, Select(first_wins, at[1]<other, at[1]> other));
    });
  });
}

Value ClassProbabilities(Builder& op, Value decisions, int64_t classes, Value slopes,
                         Value offsets) {
  constexpr float kMargin = 1e-7F;
  const Dim rows = decisions.dim(0);
  const Value first_wins = op.Generate(kFloat32, {slopes.dim(0), rows}, [&](const Index& at) {
    const Expr logit = decisions[{at[1], at[0]}] * slopes[{at[0]}] + offsets[{at[0]}];
    return Clamp(Sigmoid(-logit), kMargin, 1 - kMargin);
  });
  const Value pairs = PairNumbers(classes);
  const Value q = op.Generate(kFloat32, {classes, classes, rows}, [&](const Index& at) {
    auto loses_to = [&](Expr other) {
      const Expr chance = first_wins[{pairs[{at[0], other}], at[2]}];
      return Select(other < at[0], chance, Select(other > at[0], 1 - chance, 0));
    };
    return If(Eq(at[0], at[1]),
              Reduce(Op::kAdd, classes, [&](Expr other) { return Square(loses_to(other)); }),
              loses_to(at[1]) * (loses_to(at[1]) - 1));
  });
  return Transpose(op, MinimizeOnSimplex(op, q), {1, 0});
}

}  // namespace limber
