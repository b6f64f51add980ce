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
    {Math::sin, std::sin},     {Math::cos, std::cos},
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

INSTANTIATE_TEST_SUITE_P(, MathTest, testing::ValuesIn(kBackEnds), CompiledGraphTest::Name);

}  // namespace
}  // namespace limber
