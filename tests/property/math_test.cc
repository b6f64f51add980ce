// The math functions against those of the C library for a wider type.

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

template <typename Real>
using Wider = std::conditional_t<sizeof(Real) == 4, double, long double>;
template <typename Real>
constexpr DType kDTypeOf = sizeof(Real) == 4 ? DType::kFloat32 : DType::kFloat64;

// About `count` evenly spaced patterns of bits, with all sorts of low ones.
template <typename Real>
std::vector<Real> Sweep(int64_t count) {
  using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  std::vector<Real> points;
  for (Scalar edge : EdgeValues(kDTypeOf<Real>)) points.push_back(static_cast<Real>(edge.real()));
  const Bits stride = std::numeric_limits<Bits>::max() / count | 1;
  for (Bits i = 0; i < count; ++i) {
    const Real x = std::bit_cast<Real>(i * stride);
    points.push_back(x);
    // Few of float64's patterns are numbers of a usual size.
    if (int exponent = 0; sizeof(Real) == 8)
      points.push_back(std::ldexp(std::frexp(x, &exponent), static_cast<int>(i % 19) - 7));
  }
  return points;
}

// Infinite unless a NaN, an infinity or an exact zero is met exactly, sign and all.
template <typename Real>
double UlpsOff(Real actual, Wider<Real> exact) {
  using Limits = std::numeric_limits<Real>;
  const auto nearest = static_cast<Real>(exact);
  if (std::isnan(exact)) return std::isnan(actual) ? 0 : Limits::infinity();
  if (exact == 0 || !std::isfinite(nearest) || !std::isfinite(actual)) {
    const bool same = actual == nearest && std::signbit(actual) == std::signbit(nearest);
    return same ? 0 : Limits::infinity();
  }
  const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - exponent));
}

class MathTest : public CompiledGraphTest {
 protected:
  static bool IsSimulated() { return device() == Device::kCuda; }

  template <typename Real>
  static void CheckUnary(int64_t count) {
    using Exact = Wider<Real> (*)(Wider<Real>);
    const std::pair<Math, Exact> functions[] = {
        {Math::exp, std::exp},     {Math::expm1, std::expm1}, {Math::log, std::log},
        {Math::log1p, std::log1p}, {Math::tanh, std::tanh},   {Math::erf, std::erf},
        {Math::sin, std::sin},     {Math::cos, std::cos},     {Math::tan, std::tan},
        {Math::asin, std::asin},   {Math::acos, std::acos},   {Math::atan, std::atan},
        {Math::sinh, std::sinh},   {Math::cosh, std::cosh},   {Math::asinh, std::asinh},
        {Math::acosh, std::acosh}, {Math::atanh, std::atanh}};
    std::vector<Real> xs = Sweep<Real>(count);
    // The float64 that is nearest to a multiple of a right angle. A CPU leaves it to the C library.
    if (sizeof(Real) == 8 && IsSimulated())
      xs.push_back(static_cast<Real>(std::ldexp(6381956970095103.0, 797)));
    for (const auto& [function, exact] : functions)
      Check<Real>(function, {xs}, [&](size_t i) { return exact(xs[i]); }, reference::kMathUlps);
  }

  template <typename Real>
  static void CheckBinary(int64_t count) {
    std::vector<Real> xs;
    std::vector<Real> ys;
    const std::vector<Real> coarse = Sweep<Real>(count);
    const auto range = static_cast<Real>(1.1 * std::numeric_limits<Real>::max_exponent);
    for (const Real x : coarse) {
      for (const Real y : coarse) {
        // The second pair's power is neither 0 nor infinite.
        xs.insert(xs.end(), {x, x});
        ys.insert(ys.end(), {y, std::sin(y) * range / std::log2(std::abs(x))});
      }
    }
    using Exact = Wider<Real> (*)(Wider<Real>, Wider<Real>);
    // A power of an infinity is exact in any type, and powl takes -2^63 for an odd exponent.
    const Exact power = [](Wider<Real> x, Wider<Real> y) -> Wider<Real> {
      if (std::isinf(x)) return std::pow(static_cast<double>(x), static_cast<double>(y));
      return std::pow(x, y);
    };
    // So a power that the type can hold is exact.
    const std::tuple<Math, Exact, double> functions[] = {
        {Math::pow, power, 0.75},
        {Math::atan2, std::atan2, reference::kMathUlps},
        {Math::fmod, std::fmod, 0}};
    for (const auto& [function, exact, most_ulps] : functions)
      Check<Real>(function, {xs, ys}, [&](size_t i) { return exact(xs[i], ys[i]); }, most_ulps);
  }

 private:
  template <typename Real>
  static void Check(Math function, const std::vector<std::vector<Real>>& operands,
                    absl::FunctionRef<Wider<Real>(size_t)> exact, double most_ulps) {
    const int64_t count = std::ssize(operands[0]);
    const Type type = {kDTypeOf<Real>, {Dim::Symbol("n")}};
    Graph graph;
    std::vector<Expr> loads;
    std::vector<ValueView> inputs;
    for (const std::vector<Real>& operand : operands) {
      loads.push_back(graph.body.parameters.emplace_back(type)[LoopIndex(type.shape)]);
      inputs.emplace_back(TensorView{type.dtype, {&count, 1}, operand.data()});
    }
    graph.body.results = {Builder(graph.body).Materialize(type.shape, Apply(function, loads))};
    absl::StatusOr<Session> session = Compile(std::move(graph));
    ASSERT_TRUE(session.ok()) << session.status();
    const auto outputs = session->Run(inputs);
    ASSERT_TRUE(outputs.ok()) << outputs.status();

    const absl::Span<Real> results = std::get<Tensor>(outputs->at(0)).template elements<Real>();
    std::pair<double, size_t> worst = {0, 0};
    for (size_t i = 0; i < results.size(); ++i)
      worst = std::max(worst, {UlpsOff(results[i], exact(i)), i});
    std::string report = absl::StrCat(kMathNames[static_cast<int>(function)], " is at most ",
                                      worst.first, " ulps off, at");
    for (const std::vector<Real>& operand : operands)
      absl::StrAppend(&report, " ", operand[worst.second]);
    std::cout << report << "\n";
    EXPECT_LE(worst.first, most_ulps) << report;
  }
};

TEST_P(MathTest, FunctionsOfFloat32AreWithinAFewUlps) {
  CheckUnary<float>(IsSimulated() ? 65551 : 4206628);
  CheckBinary<float>(IsSimulated() ? 22 : 215);
}

TEST_P(MathTest, FunctionsOfFloat64AreWithinAFewUlps) {
  CheckUnary<double>(20011);
  CheckBinary<double>(41);
}

INSTANTIATE_TEST_SUITE_P(, MathTest, testing::ValuesIn(kBackEnds), CompiledGraphTest::Name);

}  // namespace
}  // namespace limber
