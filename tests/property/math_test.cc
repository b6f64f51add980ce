// The inline float32 functions against the C library's doubles.

#include <bit>
#include <cmath>
#include <iostream>
#include <limits>

#include "compiler/ir/builder.h"
#include "compiler/reference/estimate.h"
#include "tests/property/compiled_graph.h"
#include "tests/property/random.h"

namespace limber {
namespace {

using Limits = std::numeric_limits<float>;

// A prime, so that the sweep meets every pattern of low bits.
constexpr uint64_t kStride = 1021;
constexpr uint64_t kSimulatorStride = 65521;

struct Function {
  Math math;
  double (*exact)(double);
};

const Function kFunctions[] = {
    {Math::exp, std::exp},     {Math::expm1, std::expm1}, {Math::log, std::log},
    {Math::log1p, std::log1p}, {Math::tanh, std::tanh},   {Math::erf, std::erf},
    {Math::sin, std::sin},     {Math::cos, std::cos},     {Math::tan, std::tan},
    {Math::asin, std::asin},   {Math::acos, std::acos},   {Math::atan, std::atan},
    {Math::sinh, std::sinh},   {Math::cosh, std::cosh},   {Math::asinh, std::asinh},
    {Math::acosh, std::acosh}, {Math::atanh, std::atanh},
};

std::vector<float> Sweep(uint64_t stride) {
  std::vector<float> points;
  for (Scalar edge : EdgeValues(DType::kFloat32)) points.push_back(static_cast<float>(edge.real()));
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += stride) {
    points.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  return points;
}

// Infinite unless a NaN, an infinity or an exact zero is met exactly, sign and all.
double UlpsOff(float actual, double exact) {
  const auto nearest = static_cast<float>(exact);
  if (std::isnan(exact)) return std::isnan(actual) ? 0 : Limits::infinity();
  if (exact == 0 || !std::isfinite(nearest) || !std::isfinite(actual)) {
    const bool same = actual == nearest && std::signbit(actual) == std::signbit(nearest);
    return same ? 0 : Limits::infinity();
  }
  const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent);
  return std::ldexp(std::abs(actual - exact), Limits::digits - exponent);
}

using MathTest = CompiledGraphTest;

TEST_P(MathTest, InlineFunctionsAreWithinAFewUlps) {
  const std::vector<float> points = Sweep(GetParam() == "Cuda" ? kSimulatorStride : kStride);
  const int64_t count = std::ssize(points);
  for (const Function& function : kFunctions) {
    Graph graph;
    const Value x = graph.body.parameters.emplace_back(Type{DType::kFloat32, {Dim::Symbol("n")}});
    graph.body.results = {
        Builder(graph.body)
            .Materialize(x.shape(), Apply(function.math, {x[LoopIndex(x.shape())]}))};
    absl::StatusOr<Session> session = Compile(std::move(graph));
    ASSERT_TRUE(session.ok()) << session.status();
    const auto outputs = session->Run({TensorView{DType::kFloat32, {&count, 1}, points.data()}});
    ASSERT_TRUE(outputs.ok()) << outputs.status();

    const absl::Span<float> results = std::get<Tensor>(outputs->at(0)).elements<float>();
    std::pair<double, float> worst = {0, 0};
    for (int64_t i = 0; i < count; ++i) {
      const double error = UlpsOff(results[i], function.exact(points[i]));
      if (error > worst.first) worst = {error, points[i]};
    }
    const std::string_view name = kMathNames[static_cast<int>(function.math)];
    std::cout << name << " is at most " << worst.first << " ulps off, at " << worst.second << "\n";
    EXPECT_LE(worst.first, reference::kMathUlps) << name;
  }
}

TEST_P(MathTest, FunctionsOfTwoNumbersAreWithinAFewUlps) {
  struct Binary {
    Math math;
    double (*exact)(double, double);
    double most_ulps;
  };
  std::vector<float> xs;
  std::vector<float> ys;
  const std::vector<float> coarse = Sweep(GetParam() == "Cuda" ? 200000033 : 20000003);
  for (const float x : coarse) {
    for (const float y : coarse) {
      // The second pair's power is neither 0 nor infinite.
      xs.insert(xs.end(), {x, x});
      ys.insert(ys.end(), {y, std::sin(y) * 140 / std::log2(std::abs(x))});
    }
  }
  const int64_t count = std::ssize(xs);
  // So a power that is a float32 is exact.
  for (const Binary& function :
       {Binary{Math::pow, std::pow, 0.75}, Binary{Math::atan2, std::atan2, reference::kMathUlps}}) {
    Graph graph;
    const Type type = {DType::kFloat32, {Dim::Symbol("n")}};
    graph.body.parameters = {Value(type), Value(type)};
    const Index at = LoopIndex(type.shape);
    const Expr element =
        Apply(function.math, {graph.body.parameters[0][at], graph.body.parameters[1][at]});
    graph.body.results = {Builder(graph.body).Materialize(type.shape, element)};
    absl::StatusOr<Session> session = Compile(std::move(graph));
    ASSERT_TRUE(session.ok()) << session.status();
    const auto outputs = session->Run({TensorView{DType::kFloat32, {&count, 1}, xs.data()},
                                       TensorView{DType::kFloat32, {&count, 1}, ys.data()}});
    ASSERT_TRUE(outputs.ok()) << outputs.status();
    const absl::Span<float> results = std::get<Tensor>(outputs->at(0)).elements<float>();
    for (int64_t i = 0; i < count; ++i) {
      ASSERT_LE(UlpsOff(results[i], function.exact(xs[i], ys[i])), function.most_ulps)
          << kMathNames[static_cast<int>(function.math)] << " of " << xs[i] << " and " << ys[i];
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, MathTest, testing::ValuesIn(kBackEnds), CompiledGraphTest::Name);

}  // namespace
}  // namespace limber
