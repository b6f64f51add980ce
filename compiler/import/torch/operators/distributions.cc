#include <cmath>
#include <numbers>

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/random.h"

namespace limber::torch_import {
namespace {

using Distribution = Expr (RandomSource::*)(DType, const Shape&, const Index&) const;

// Replaces each element of `self` by `transform` of a draw from a standard distribution.
Value Redrawn(Builder& op, AtenNode& node, Distribution standard,
              absl::FunctionRef<Expr(Expr)> transform) {
  const Shape shape = node.self().shape();
  const DType dtype = node.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const RandomSource random(op, std::nullopt);
  return op.Generate(node.dtype(), shape, [&](const Index& at) {
    return transform((random.*standard)(dtype, shape, at));
  });
}

double Positive(AtenNode& node, std::string_view name, double otherwise) {
  const double number = node.Float(name, otherwise);
  Expect(number > 0, "expected more than 0 for '", name, "', got ", number);
  return number;
}

Outputs AdaptExponential(Builder& op, AtenNode& node) {
  const double rate = Positive(node, "lambd", 1);
  return Redrawn(op, node, &RandomSource::Exponential, [&](Expr x) { return x / rate; });
}

Outputs AdaptGeometric(Builder& op, AtenNode& node) {
  const double chance = node.Float("p");
  Expect(chance > 0 && chance < 1, "expected a probability between 0 and 1, got ", chance);
  return Redrawn(op, node, &RandomSource::Exponential,
                 [&](Expr x) { return Ceil(x / -std::log1p(-chance)); });
}

Outputs AdaptCauchy(Builder& op, AtenNode& node) {
  const double median = node.Float("median", 0);
  const double width = Positive(node, "sigma", 1);
  return Redrawn(op, node, &RandomSource::Uniform, [&](Expr x) {
    return median + width * Apply(Math::tan, {std::numbers::pi * (x - 0.5)});
  });
}

Outputs AdaptLogNormal(Builder& op, AtenNode& node) {
  const double mean = node.Float("mean", 1);
  const double deviation = Positive(node, "std", 2);
  return Redrawn(op, node, &RandomSource::Normal,
                 [&](Expr x) { return Exp(mean + deviation * x); });
}

// The shape is that of `self` or `size`, or else the one that the parameters broadcast to.
Outputs AdaptNormal(Builder& op, AtenNode& node) {
  const DType dtype = ComputeType(node.dtype());
  auto parameter = [&](std::string_view name, double otherwise) {
    return AsTensor(op, node.Has(name) ? node.Get(name) : Expr(otherwise), dtype);
  };
  const Value means = parameter("mean", 0);
  const Value deviations = parameter("std", 1);
  Shape shape = node.Has("size") ? ValidShape(op, node.Sizes(op, "size")) : Shape();
  if (node.Has("self")) shape = node.self().shape();
  shape = BroadcastShapes(op, shape, BroadcastShapes(op, means.shape(), deviations.shape()));
  const RandomSource random(op, std::nullopt);
  return op.Generate(node.dtype(), shape, [&](const Index& at) {
    const Expr deviation = Broadcasted(deviations, shape, at);
    return Broadcasted(means, shape, at) +
           If(deviation >= 0, deviation, op.Fault(dtype, "expected deviations of 0 or more")) *
               random.Normal(dtype, shape, at);
  });
}

Outputs AdaptMultinomial(Builder& op, AtenNode& node) {
  const Dim count = node.Size(op, "num_samples");
  op.Require(count > 0, "expected at least one sample, got ", count);
  const bool replaces = node.Flag("replacement");
  return Batched(op, node.self(), 2, [&](Value weights) {
    return Values{DrawClasses(op, RandomSource(op, std::nullopt), weights, count, replaces)};
  });
}

const AtenFamily kFamily("Random numbers", {
                                               {"cauchy", AdaptCauchy},
                                               {"exponential", AdaptExponential},
                                               {"geometric", AdaptGeometric},
                                               {"log_normal", AdaptLogNormal},
                                               {"multinomial", AdaptMultinomial},
                                               {"normal normal_functional", AdaptNormal},
                                           });

}  // namespace
}  // namespace limber::torch_import
