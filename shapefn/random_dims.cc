#include "shapefn/random_dims.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace limber {
namespace {

using Formula = RandomDims::Formula;
using Wide = __int128;
using Result = std::optional<Wide>;

constexpr int64_t kLowest = Range::kLowest;
constexpr int64_t kHighest = Range::kHighest;

Result Quotient(Wide a, Wide b) {
  if (b == 0) return std::nullopt;
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Wide Saturate(Wide value) { return std::clamp<Wide>(value, kLowest, kHighest); }

struct Operation {
  std::string_view name;
  Dim (*symbolic)(Dim, Dim);
  Result (*plain)(Wide, Wide);
};

#define LIMBER_OPERATION(name, symbolic, plain)         \
  Operation {                                           \
    name, [](Dim a, Dim b) -> Dim { return symbolic; }, \
        [](Wide a, Wide b) -> Result { return plain; }  \
  }

constexpr Operation kAdd = LIMBER_OPERATION("+", a + b, a + b);
constexpr Operation kMultiply = LIMBER_OPERATION("*", (a * b), (a * b));
constexpr Operation kDivide = LIMBER_OPERATION("/", a / b, Quotient(a, b));
constexpr Operation kModulo =
    LIMBER_OPERATION("%", a % b, b == 0 ? Result() : a - b * Quotient(a, b).value_or(0));
constexpr Operation kLess = LIMBER_OPERATION("<", (a < b).value(), a < b);
constexpr Operation kEqual = LIMBER_OPERATION("==", Eq(a, b).value(), a == b);
constexpr Operation kAtLeast = LIMBER_OPERATION(">=", (a >= b).value(), a >= b);
constexpr Operation kUnequal = LIMBER_OPERATION("!=", Ne(a, b).value(), a != b);
constexpr Operation kBoth =
    LIMBER_OPERATION("&&", (Ne(a, 0) && Ne(b, 0)).value(), a != 0 && b != 0);
constexpr Operation kEither =
    LIMBER_OPERATION("||", (Ne(a, 0) || Ne(b, 0)).value(), a != 0 || b != 0);
constexpr Operation kSubtract = LIMBER_OPERATION("-", a - b, a - b);
constexpr Operation kMin = LIMBER_OPERATION("min", Min(a, b), std::min(a, b));
constexpr Operation kMax = LIMBER_OPERATION("max", Max(a, b), std::max(a, b));
constexpr Operation kCeilDivide =
    LIMBER_OPERATION("ceil/", CeilDivide(a, b), b > 0 ? Quotient(a + b - 1, b) : Result());
constexpr Operation kAddSaturating = LIMBER_OPERATION("+|", AddSaturating(a, b), Saturate(a + b));
constexpr Operation kMultiplySaturating =
    LIMBER_OPERATION("*|", MultiplySaturating(a, b), Saturate(a* b));
constexpr Operation kBroadcast = LIMBER_OPERATION("broadcast", BroadcastSize(a, b),
                                                  a == b || b == 1 ? Result(a)
                                                  : a == 1         ? Result(b)
                                                                   : Result());
#undef LIMBER_OPERATION

Formula Constant(int64_t value) {
  return {value, absl::StrCat(value), std::vector(RandomDims::kPoints, std::optional(value))};
}

Formula Combine(const Operation& operation, const Formula& a, const Formula& b) {
  Formula result{operation.symbolic(a.dim, b.dim),
                 absl::StrCat("(", a.text, " ", operation.name, " ", b.text, ")")};
  for (int point = 0; point < RandomDims::kPoints; ++point) {
    const std::optional<int64_t> x = a.values[point];
    const std::optional<int64_t> y = b.values[point];
    const Result value = x && y ? operation.plain(*x, *y) : std::nullopt;
    result.values.push_back(value && *value == Saturate(*value) ? std::optional<int64_t>(*value)
                                                                : std::nullopt);
  }
  return result;
}

Formula Choose(const Formula& test, const Formula& a, const Formula& b) {
  Formula result{Select(Condition(test.dim), a.dim, b.dim),
                 absl::StrCat("(", test.text, " ? ", a.text, " : ", b.text, ")")};
  for (int point = 0; point < RandomDims::kPoints; ++point) {
    const bool defined = test.values[point] && a.values[point] && b.values[point];
    result.values.push_back(defined ? (test.values[point] != 0 ? a : b).values[point]
                                    : std::nullopt);
  }
  return result;
}

}  // namespace

RandomDims::RandomDims(uint64_t seed) : random_(seed) {
  AddSymbol("n", Range::NonNegative(), {0, 1, 1, 2, 3, 4, 7, 12});
  AddSymbol("m", Range::NonNegative(), {0, 1, 1, 2, 3, 4, 6, 33});
  AddSymbol("p", {1, 16}, {1, 2, 3, 8, 16});
  sizes_ = symbols_;
  AddSymbol("s", {}, {-9, -4, -2, -1, 0, 1, 2, 5});
  AddSymbol("r", {-3, 5}, {-3, -1, 0, 1, 4, 5});
  AddSymbol("huge", {}, {kLowest, kLowest + 1, -1, 0, 3, int64_t{1} << 62, kHighest - 1, kHighest});
  while (indices_.size() < 3) AddIndex(Extent());
}

void RandomDims::AddSymbol(const std::string& name, Range range,
                           const std::vector<int64_t>& values) {
  Formula& symbol = symbols_.emplace_back(Dim::Symbol(name, range), name);
  std::vector<int64_t>& chosen = variables_[symbol.dim];
  while (chosen.size() < kPoints) symbol.values.emplace_back(chosen.emplace_back(OneOf(values)));
}

void RandomDims::AddIndex(const Formula& extent) {
  const int number = static_cast<int>(indices_.size());
  Formula& index = indices_.emplace_back(Dim::Index(number, extent.dim),
                                         absl::StrCat("i", number, "<", extent.text, ">"));
  std::vector<int64_t> chosen;
  for (std::optional<int64_t> limit : extent.values) {
    const int64_t count = std::max<int64_t>(limit.value_or(0), 1);
    chosen.push_back(OneOf<int64_t>({0, count - 1, Below(count)}));
    index.values.push_back(limit > 0 ? std::optional(chosen.back()) : std::nullopt);
  }
  variables_[index.dim] = std::move(chosen);
}

Formula RandomDims::Extent() {
  const Formula size = Below(2) == 0 ? OneOf(sizes_) : Constant(OneOf<int64_t>({2, 3, 4, 6, 8}));
  if (Below(3) != 0) return size;
  const Operation operation = OneOf<Operation>({kMultiply, kMultiply, kAdd, kDivide, kMin});
  return Combine(operation, size, Extent());
}

Formula RandomDims::Leaf() {
  switch (Below(16)) {
    case 0:
      return Constant(OneOf<int64_t>(
          {kHighest, kHighest - 1, kLowest, kLowest + 1, int64_t{1} << 62, int64_t{1} << 32}));
    case 1:
    case 2:
    case 3:
    case 4: return Constant(Below(13) - 4);
    case 5:
    case 6:
    case 7: return OneOf(indices_);
    case 8:
    case 9:
    case 10: return OneOf(sizes_);
    default: return OneOf(symbols_);
  }
}

Formula RandomDims::Next(int depth) {
  if (depth == 0 || Below(8) == 0) return Leaf();
  const Formula a = Next(depth - 1);
  const Formula b = Next(static_cast<int>(Below(depth)));
  const Operation comparison = OneOf<Operation>({kLess, kEqual, kAtLeast, kUnequal});
  switch (Below(12)) {
    case 0: return Combine(comparison, a, b);
    case 1: return Choose(Combine(comparison, a, b), Below(2) == 0 ? a : Leaf(), b);
    case 2:
      return Combine(OneOf<Operation>({kBoth, kEither, kAddSaturating, kMultiplySaturating}), a, b);
    case 3:
      // Sizes broadcast, and loop variables do not.
      if (a.dim.indices().empty() && b.dim.indices().empty()) return Combine(kBroadcast, a, b);
      [[fallthrough]];
    case 4: {
      // What is related to its own part gives the prover something to do.
      const Formula related = Combine(OneOf<Operation>({kDivide, kModulo, kMin, kMax}), a, b);
      return Combine(OneOf<Operation>({comparison, kMin, kSubtract}), related,
                     OneOf<Formula>({a, b}));
    }
    default:
      return Combine(OneOf<Operation>({kAdd, kAdd, kSubtract, kMultiply, kMultiply, kDivide,
                                       kModulo, kCeilDivide, kMin, kMax}),
                     a, b);
  }
}

Formula RandomDims::NextPosition(int depth) {
  if (depth == 0) return OneOf(indices_);
  const Formula a = NextPosition(depth - 1);
  const Formula size = Extent();
  switch (Below(7)) {
    case 0: return Combine(kDivide, a, size);
    case 1: return Combine(kModulo, a, size);
    case 2: return Combine(OneOf<Operation>({kAdd, kSubtract, kLess, kMin}), a, size);
    case 3: {
      const Formula row = Combine(kMultiply, Combine(kDivide, a, size), size);
      return Combine(kAdd, row, Combine(kModulo, a, Below(2) == 0 ? size : Extent()));
    }
    default: {
      const Formula row = Combine(kMultiply, a, size);
      return Combine(kAdd, row, NextPosition(static_cast<int>(Below(depth))));
    }
  }
}

std::optional<int64_t> RandomDims::ValueAt(Dim dim, int point) const {
  return Evaluate(dim, [&](Dim variable) { return ValueOf(variable, point); });
}

std::string RandomDims::DescribePoint(int point) const {
  std::string text;
  for (const auto* variables : {&symbols_, &indices_}) {
    for (const Formula& variable : *variables) {
      absl::StrAppend(&text, " ", variable.dim, "=", ValueOf(variable.dim, point));
    }
  }
  return text;
}

}  // namespace limber
