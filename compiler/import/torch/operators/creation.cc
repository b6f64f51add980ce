#include "compiler/ops/creation.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/random.h"
#include "compiler/ops/selection.h"

namespace limber::torch_import {
namespace {

// `size`, or for the likes of zeros_like the shape of `self`.
Shape ShapeToMake(Builder& op, AtenNode& node) {
  node.Ignore({"self", "stride", "physical_layout"});
  return node.Has("size") ? ValidShape(op, node.Sizes(op, "size")) : node.self().shape();
}

Adapter Filling(int number) {
  return [=](Builder& op, AtenNode& node) {
    return Full(op, node.dtype(), ShapeToMake(op, node), number);
  };
}

Adapter FillingWith(std::string_view name) {
  return [=](Builder& op, AtenNode& node) {
    return Full(op, node.dtype(), ShapeToMake(op, node), node.Number(name));
  };
}

Outputs AdaptCopy(Builder& op, AtenNode& node) {
  return BroadcastTo(op, AsTensor(op, node.Get("src"), node.dtype()), node.self().shape());
}

Outputs AdaptArange(Builder& op, AtenNode& node) {
  const Elements given = {node.Number("start", 0), node.Number("end"), node.Number("step", 1)};
  // Whole numbers keep the length a formula, whatever the result's type. int64 truncates the
  // others.
  const bool is_real =
      node.dtype() != DType::kInt64 && std::ranges::any_of(given, [](Expr x) {
        return IsFloat(x.dtype()) && (!x.constant() || Eq(Floor(x), x).size() != Dim(1));
      });
  auto as = [&](Expr x) { return Cast(is_real ? DType::kFloat64 : DType::kInt64, x); };
  return Convert(op, Arange(op, as(given[0]), as(given[1]), as(given[2])), node.dtype());
}

Value EvenSteps(Builder& op, AtenNode& node) {
  const Expr start = Cast(DType::kFloat64, node.Number("start"));
  const Expr end = Cast(DType::kFloat64, node.Number("end"));
  const Shape shape = ValidShape(op, {node.Size(op, "steps")});
  const Dim last = Max(shape[0] - 1, 1);
  const Expr step = (end - start) / Cast(DType::kFloat64, last);
  // Each half counts from its own end, so that both ends are exact.
  return op.Generate(DType::kFloat64, shape, [&](const Index& at) {
    return Select(at[0] < Max(shape[0] / 2, 1), start + step * Cast(DType::kFloat64, at[0]),
                  end - step * Cast(DType::kFloat64, last - at[0]));
  });
}

Outputs AdaptLinspace(Builder& op, AtenNode& node) {
  return Convert(op, EvenSteps(op, node), node.dtype());
}

Outputs AdaptLogspace(Builder& op, AtenNode& node) {
  const double base = node.Float("base", 10);
  return Map(op, EvenSteps(op, node), [&](Expr power) { return Pow(base, power); }, node.dtype());
}

Outputs AdaptEye(Builder& op, AtenNode& node) {
  const Dim rows = node.Size(op, "n");
  const Shape shape = ValidShape(op, {rows, node.Size(op, "m", rows)});
  return Eye(op, node.dtype(), shape[0], shape[1], 0);
}

Outputs AdaptOneHot(Builder& op, AtenNode& node) {
  const Value labels = node.self();
  Dim classes = node.Size(op, "num_classes", -1);
  if (classes == -1) {
    classes = op.SizeOf(Reduce(Op::kMaximum, labels.shape(), [&](const Index& at) {
      return labels[at];
    })) + 1;
  }
  return OneHot(op, CheckedLabels(op, labels, 0, classes), classes, -1, Dim(0), Dim(1),
                /*wrap_negative=*/false);
}

const AtenFamily kCreation(
    "Creation",
    {
        {"arange", AdaptArange},
        {"copy", AdaptCopy},
        {"empty empty_like empty_permuted empty_strided new_empty new_empty_strided", Filling(0)},
        {"eye", AdaptEye},
        {"fill", FillingWith("value")},
        {"full full_like new_full", FillingWith("fill_value")},
        {"linspace", AdaptLinspace},
        {"logspace", AdaptLogspace},
        {"one_hot", AdaptOneHot},
        {"ones ones_like new_ones", Filling(1)},
        {"scalar_tensor",
         [](Builder& op, AtenNode& node) { return Full(op, node.dtype(), {}, node.Number("s")); }},
        {"zero zeros zeros_like new_zeros", Filling(0)},
    });

Outputs AdaptUniform(Builder& op, AtenNode& node) {
  const Shape shape = ShapeToMake(op, node);
  const double low = node.Float("from", 0);
  const double span = node.Float("to", 1) - low;
  const RandomSource random(op, std::nullopt);
  return op.Generate(node.dtype(), shape, [&](const Index& at) {
    return random.Uniform(node.dtype(), shape, at) * span + low;
  });
}

Outputs AdaptNormal(Builder& op, AtenNode& node) {
  const Shape shape = ShapeToMake(op, node);
  const RandomSource random(op, std::nullopt);
  return op.Generate(node.dtype(), shape,
                     [&](const Index& at) { return random.Normal(node.dtype(), shape, at); });
}

Outputs AdaptRandomIntegers(Builder& op, AtenNode& node) {
  const Shape shape = ShapeToMake(op, node);
  const Dim low = node.Size(op, "low", 0);
  const Dim high = node.Size(op, "high");
  op.Require(low < high, "expected a range that is not empty, got ", low, " to ", high);
  const RandomSource random(op, std::nullopt);
  return op.Generate(node.dtype(), shape, [&](const Index& at) {
    const Expr offset =
        random.Uniform(DType::kFloat64, shape, at) * Cast(DType::kFloat64, high - low);
    return Min(Cast(DType::kInt64, offset) + low, high - 1);
  });
}

Outputs AdaptPermutation(Builder& op, AtenNode& node) {
  const Shape shape = ValidShape(op, {node.Size(op, "n")});
  const RandomSource random(op, std::nullopt);
  const Value keys = op.Generate(DType::kFloat64, shape, [&](const Index& at) {
    return random.Uniform(DType::kFloat64, shape, at);
  });
  return Convert(op, TopK(op, keys, shape[0], 0, /*greatest=*/false).positions, node.dtype());
}

Outputs AdaptBernoulli(Builder& op, AtenNode& node) {
  Value chances = node.self();
  if (node.overload() != "default") {
    const Operand given = node.Has("p") ? node.Get("p") : Expr(0.5);
    chances = BroadcastTo(op, AsTensor(op, given, DType::kFloat32), chances.shape());
  }
  return Bernoulli(op, RandomSource(op, std::nullopt), chances, node.dtype());
}

Outputs AdaptDropout(Builder& op, AtenNode& node) {
  const Value x = node.self();
  const double ratio = node.Float("p");
  const bool trains = node.Flag("train", true);
  if (!trains || ratio == 0) return Values{x, Full(op, DType::kBool, x.shape(), 1)};
  if (ratio == 1)
    return Values{Full(op, x.dtype(), x.shape(), 0), Full(op, DType::kBool, x.shape(), 0)};
  const auto [result, kept] = Dropout(op, RandomSource(op, std::nullopt), x, ratio);
  return Values{result, kept};
}

Outputs AdaptInactiveDropout(Builder&, AtenNode& node) {
  const bool drops = node.Float("p") != 0;
  Expect(!node.Flag("train") || !drops,
         "it is not supported while training; call model.eval() first");
  return node.self();
}

const AtenFamily kRandom("Random numbers",
                         {
                             {"alpha_dropout feature_alpha_dropout feature_dropout",
                              AdaptInactiveDropout, Aliasing::kIfUnchanged},
                             {"bernoulli", AdaptBernoulli},
                             {"dropout", AdaptDropout, Aliasing::kIfUnchanged},
                             {"native_dropout", AdaptDropout},
                             {"rand rand_like uniform", AdaptUniform},
                             {"randint randint_like", AdaptRandomIntegers},
                             {"randn randn_like", AdaptNormal},
                             {"randperm", AdaptPermutation},
                         });

}  // namespace
}  // namespace limber::torch_import
