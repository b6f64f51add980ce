#include "compiler/ops/special_functions.h"

#include <cmath>
#include <numbers>

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/scan.h"

namespace limber::torch_import {
namespace {

Value Applied(Builder& op, AtenNode& node, absl::FunctionRef<Expr(Expr)> function) {
  return Pointwise(op, node, {node.Get("self")}, Promotion::kReal,
                   [&](const Elements& x) { return function(x[0]); });
}

Adapter Unary(Expr (*function)(Expr)) {
  return [=](Builder& op, AtenNode& node) { return Applied(op, node, function); };
}

Adapter Binary(Expr (*function)(Expr, Expr)) {
  return [=](Builder& op, AtenNode& node) {
    return Pointwise(op, node, {node.Get("self"), node.Get("other")}, Promotion::kReal,
                     [&](const Elements& x) { return function(x[0], x[1]); });
  };
}

Adapter OfOrder(Expr (*function)(int, Expr), int order) {
  return [=](Builder& op, AtenNode& node) {
    return Applied(op, node, [&](Expr x) { return function(order, x); });
  };
}

Expr Entropy(Expr x) { return Select(x < 0, -INFINITY, Select(Eq(x, 0), 0, -x * Log(x))); }

Expr TimesLog1p(Expr x, Expr y) { return Select(Eq(x, 0) && !IsNan(y), 0, x * Log1p(y)); }

Outputs AdaptPolygamma(Builder& op, AtenNode& node) {
  return Applied(op, node, [order = node.Int("n")](Expr x) { return Polygamma(order, x); });
}

Outputs AdaptMultivariateLogGamma(Builder& op, AtenNode& node) {
  const int64_t order = node.Int("p");
  Expect(order >= 1, "expected an order of 1 or more, got ", order);
  const auto p = static_cast<double>(order);
  return Applied(op, node, [&](Expr x) {
    const Expr sum =
        Reduce(Op::kAdd, order, [&](Expr k) { return LogGamma(x - Cast(x.dtype(), k) / 2); });
    return sum + p * (p - 1) * std::log(std::numbers::pi) / 4;
  });
}

Outputs AdaptLogCumSumExp(Builder& op, AtenNode& node) {
  return AccumulateLogSumExp(op, WithAnAxis(op, node.self()), node.Int("dim"));
}

const AtenFamily kFamily("Special functions",
                         {
                             {"digamma special_digamma special_psi", Unary(Digamma)},
                             {"erfinv special_erfinv", Unary(InverseErf)},
                             {"i0 special_i0 special_modified_bessel_i0", OfOrder(BesselI, 0)},
                             {"lgamma special_gammaln", Unary(LogGamma)},
                             {"logcumsumexp", AdaptLogCumSumExp},
                             {"mvlgamma special_multigammaln", AdaptMultivariateLogGamma},
                             {"polygamma special_polygamma", AdaptPolygamma},
                             {"special_entr", Unary(Entropy)},
                             {"special_erfcx", Unary(ScaledErfc)},
                             {"special_i0e", OfOrder(ScaledBesselI, 0)},
                             {"special_i1 special_modified_bessel_i1", OfOrder(BesselI, 1)},
                             {"special_i1e", OfOrder(ScaledBesselI, 1)},
                             {"special_log_ndtr", Unary(LogNormalCdf)},
                             {"special_ndtri", Unary(NormalQuantile)},
                             {"special_xlog1py", Binary(TimesLog1p)},
                             {"special_zeta", Binary(HurwitzZeta)},
                         });

}  // namespace
}  // namespace limber::torch_import
