// The operators that look inside complex numbers, but for the Fourier transforms.

#include <array>
#include <bit>
#include <functional>

#include "absl/strings/str_split.h"
#include "compiler/import/torch/operators/arguments.h"
#include "compiler/import/torch/operators/packed_complex.h"
#include "compiler/ops/elementwise.h"

namespace limber::torch_import {
namespace {

using enum Aliasing;
using Names = std::vector<std::string_view>;

Complex Real(double number) { return Unpack(number); }

Value OperandAsTensor(Builder& op, AtenNode& node, std::string_view name) {
  const Operand& operand = node.Get(name);
  return operand.number ? Full(op, operand.number->dtype(), {}, *operand.number)
                        : node.Tensor(name);
}

Expr Stored(Complex z) { return Pack(z); }
Expr Stored(Expr real) { return real; }

// `function` gives a Complex or an Expr, here and for two operands.
template <typename Function>
Adapter Unary(Function function) {
  return [=](Builder& op, AtenNode& node) {
    return Map(
        op, node.self(), [&](Expr z) { return Stored(std::invoke(function, Unpack(z))); },
        node.dtype());
  };
}

template <typename Function>
Value Combine(Builder& op, AtenNode& node, std::string_view second, Function function) {
  return Map(
      op, OperandAsTensor(op, node, "self"), OperandAsTensor(op, node, second),
      [&](Expr a, Expr b) { return Stored(function(Unpack(a), Unpack(b))); }, node.dtype());
}

template <typename Function>
Adapter Binary(Function function) {
  return [=](Builder& op, AtenNode& node) { return Combine(op, node, "other", function); };
}

Adapter FromReals(std::string_view second, Complex (*function)(Expr, Expr)) {
  return [=](Builder& op, AtenNode& node) {
    return Map(
        op, node.self(), node.Tensor(second), [&](Expr a, Expr b) { return Pack(function(a, b)); },
        kPackedComplex);
  };
}

Expr AreEqual(Complex a, Complex b) { return Eq(a.real, b.real) && Eq(a.imaginary, b.imaginary); }

Complex Direction(Complex z) {
  const Expr magnitude = Cast(z.real.dtype(), z.Magnitude());
  auto scaled = [&](Expr part) { return Select(Eq(magnitude, 0), 0, part / magnitude); };
  return {scaled(z.real), scaled(z.imaginary)};
}

// PyTorch has exact formulas for these exponents.
Outputs AdaptPower(Builder& op, AtenNode& node) {
  const std::optional<Expr> number = node.Get("exponent").number;
  const double fixed = number && number->constant() && number->dtype() != kPackedComplex
                           ? node.Float("exponent")
                           : 0;
  return Combine(op, node, "exponent", [&](Complex z, Complex exponent) {
    auto signed_power = [&](Complex power) { return fixed < 0 ? Real(1) / power : power; };
    if (std::abs(fixed) == 0.5) return signed_power(ComplexSqrt(z));
    if (std::abs(fixed) == 1) return signed_power(z);
    if (std::abs(fixed) == 2) return signed_power(z * z);
    return fixed == 3 ? z * z * z : ComplexPower(z, exponent);
  });
}

Outputs AdaptConversion(Builder& op, AtenNode& node) {
  node.Ignore({"copy", "other"});
  const DType dtype = node.dtype();
  if (node.self().dtype() == dtype) return node.self();
  return Map(
      op, node.self(),
      [&](Expr element) {
        const Complex z = Unpack(element);
        if (dtype == DType::kBool) return !AreEqual(z, Real(0));
        return dtype == kPackedComplex ? Pack(z) : z.real;
      },
      dtype);
}

// Of the imaginary part, or else the real one.
template <bool kImaginary>
Value WritePart(Builder& op, Value whole, Value part) {
  return Map(op, whole, part, [](Expr z, Expr x) {
    return Pack(kImaginary ? Complex{Unpack(z).real, x} : Complex{x, Unpack(z).imaginary});
  });
}

// For a view from which `kInverse` gives back all that it views.
template <Value (*kInverse)(Builder&, Value)>
Value WriteWhole(Builder& op, Value, Value view) {
  return kInverse(op, view);
}

// The rest is made of an operator's adapter for real tensors.
using Lifting = std::function<Outputs(Builder& op, AtenNode& node, const Adapter& real)>;

Value RunReal(Builder& op, AtenNode& node, const Adapter& real) {
  node.set_dtype(DType::kFloat32);
  return real(op, node).at(0).tensor;
}

// The real part for 0 and the imaginary one for 1, of a tensor, a number or a list of them.
Operand PartOf(Builder& op, Operand operand, int which) {
  auto part = [&](Expr z) { return which == 0 ? Unpack(z).real : Unpack(z).imaginary; };
  if (operand.number) return part(*operand.number);
  if (!operand.items) return Map(op, operand.tensor, part, DType::kFloat32);
  for (Operand& item : *operand.items) item = PartOf(op, item, which);
  return operand;
}

// For an operator that moves and adds elements, but never multiplies two.
Outputs PartByPart(Builder& op, AtenNode& node, const Adapter& real) {
  constexpr std::string_view kElementArguments[] = {
      "self",  "other",      "tensors",       "sequences", "src",     "source", "values",
      "value", "fill_value", "padding_value", "s",         "prepend", "append"};
  AtenNode given = node;
  Values parts;
  for (int which : {0, 1}) {
    for (std::string_view name : kElementArguments) {
      if (node.Has(name)) node.Replace(name, PartOf(op, given.Get(name), which));
    }
    parts.push_back(RunReal(op, node, real));
  }
  return Map(op, parts[0], parts[1], [](Expr a, Expr b) { return Pack({a, b}); }, kPackedComplex);
}

// For a product of `factors`, each a tensor or a list, plus any `addend`. Each choice of one part
// of every factor is a real product, which reaches the tuned routines.
Lifting ProductOf(const Names& factors, std::string_view addend = "") {
  return [=](Builder& op, AtenNode& node, const Adapter& real) {
    constexpr size_t kMaxFactors = 6;
    AtenNode given = node;
    size_t count = 0;
    for (std::string_view name : factors) count += given.Tensors(name).size();
    Expect(count <= kMaxFactors, "expected at most ", kMaxFactors, " complex factors, got ", count);
    Values terms;
    for (unsigned choice = 0; choice < 1U << count; ++choice) {
      unsigned rest = choice;
      auto choose = [&](Operand& factor) {
        factor = PartOf(op, factor, static_cast<int>(std::exchange(rest, rest / 2) % 2));
      };
      for (std::string_view name : factors) {
        Operand operand = given.Get(name);
        if (operand.items) {
          std::ranges::for_each(*operand.items, choose);
        } else {
          choose(operand);
        }
        node.Replace(name, operand);
      }
      if (node.Has(addend)) {
        const Value whole = given.Tensor(addend);
        node.Replace(addend, choice < 2 ? PartOf(op, whole, static_cast<int>(choice))
                                        : Full(op, DType::kFloat32, whole.shape(), 0));
      }
      terms.push_back(RunReal(op, node, real));
    }
    return MapAll(op, kPackedComplex, terms, [](const Elements& x) {
      // By the power of i that they come with.
      std::array<Expr, 4> sums;
      sums.fill(Real(0).real);
      for (unsigned choice = 0; choice < x.size(); ++choice) {
        Expr& sum = sums[std::popcount(choice) % 4];
        sum = sum + x[choice];
      }
      return Pack({sums[0] - sums[2], sums[1] - sums[3]});
    });
  };
}

Lifting InnerProductOf(std::string_view conjugated, std::string_view other) {
  return [=](Builder& op, AtenNode& node, const Adapter& real) {
    node.Replace(conjugated, Conjugate(op, node.Tensor(conjugated)));
    return ProductOf({conjugated, other})(op, node, real);
  };
}

Outputs OfMagnitudes(Builder& op, AtenNode& node, const Adapter& real) {
  node.Replace("self",
               Map(op, node.self(), [](Expr z) { return Unpack(z).Magnitude(); }, DType::kFloat32));
  return real(op, node);
}

Outputs WithoutImaginaryPart(Builder& op, AtenNode& node, const Adapter& real) {
  return Map(op, RunReal(op, node, real), [](Expr x) { return Pack(Unpack(x)); }, kPackedComplex);
}

// The likes of zeros_like may make a real tensor in the shape of a complex one.
Lifting IfResultIsComplex(const Lifting& lifting) {
  return [=](Builder& op, AtenNode& node, const Adapter& real) {
    return node.dtype() == kPackedComplex ? lifting(op, node, real) : real(op, node);
  };
}

Outputs ThenConjugated(Builder& op, AtenNode& node, const Adapter& real) {
  return Conjugate(op, real(op, node).at(0).tensor);
}

std::vector<AtenOperator> Operators() {
  auto conjugate = [](Builder& op, AtenNode& node) { return Conjugate(op, node.self()); };
  std::vector<AtenOperator> rows = {
      {"complex.abs complex.absolute", Unary(&Complex::Magnitude)},
      {"complex.angle", Unary(&Complex::Angle)},
      {"complex.complex", FromReals("imag", [](Expr a, Expr b) { return Complex{a, b}; })},
      {"complex._conj", conjugate, kAlways, WriteWhole<Conjugate>},
      {"complex.conj_physical complex._conj_physical", conjugate},
      {"complex.div complex.divide complex.true_divide", Binary(std::divides())},
      {"complex.eq", Binary(AreEqual)},
      {"complex.exp", Unary(ComplexExp)},
      {"complex.imag", Unary(&Complex::imaginary), kAlways, WritePart<true>},
      {"complex.isnan", Unary([](Complex z) { return IsNan(z.real) || IsNan(z.imaginary); })},
      {"complex.isreal", Unary([](Complex z) { return Eq(z.imaginary, 0); })},
      {"complex.log", Unary(ComplexLog)},
      {"complex.mul complex.multiply", Binary(std::multiplies())},
      {"complex.ne", Binary([](Complex a, Complex b) { return !AreEqual(a, b); })},
      {"complex.polar", FromReals("angle", Polar)},
      {"complex.pow", AdaptPower},
      {"complex.real", Unary(&Complex::real), kAlways, WritePart<false>},
      {"complex.reciprocal", Unary([](Complex z) { return Real(1) / z; })},
      {"complex.resolve_conj", [](Builder&, AtenNode& node) { return node.self(); }},
      {"complex.sgn", Unary(Direction)},
      {"complex.sqrt", Unary(ComplexSqrt)},
      {"complex.square", Unary([](Complex z) { return z * z; })},
      {"complex.to complex.type_as", AdaptConversion, kIfUnchanged},
      {"complex._to_copy", AdaptConversion},
      {"complex.view_as_complex",
       [](Builder& op, AtenNode& node) { return FromParts(op, node.self()); }, kAlways,
       WriteWhole<AsParts>},
      {"complex.view_as_real", [](Builder& op, AtenNode& node) { return AsParts(op, node.self()); },
       kAlways, WriteWhole<FromParts>},
  };
  auto lift = [&](std::string_view names, const Lifting& lifting, Aliasing aliasing = kNever) {
    for (std::string_view name : absl::StrSplit(names, ' ')) {
      const std::string real = absl::StrCat("aten.", name);
      rows.push_back({absl::StrCat(kComplexPrefix, name),
                      [=](Builder& op, AtenNode& node) {
                        return lifting(op, node, AtenOperators().at(real).row.adapt);
                      },
                      aliasing});
    }
  };
  lift(
      "add sub subtract rsub neg negative sum mean cumsum diff trace "
      "cat concat concatenate stack hstack vstack pad constant_pad_nd pad_sequence where "
      "masked_fill "
      "copy fill zero slice_scatter select_scatter diagonal_scatter index_put index_add index_copy",
      PartByPart);
  lift(
      "empty empty_like empty_permuted new_empty full full_like new_full scalar_tensor "
      "zeros zeros_like new_zeros",
      IfResultIsComplex(PartByPart));
  lift("_neg_view", PartByPart, kAlways);
  lift("ones ones_like new_ones eye", IfResultIsComplex(WithoutImaginaryPart));
  lift("adjoint mH matrix_H", ThenConjugated, kAlways);
  lift("linalg_vector_norm linalg_norm norm", OfMagnitudes);
  lift("mm bmm", ProductOf({"self", "mat2"}));
  lift("matmul inner kron tensordot", ProductOf({"self", "other"}));
  lift("mv", ProductOf({"self", "vec"}));
  lift("dot", ProductOf({"self", "tensor"}));
  lift("outer", ProductOf({"self", "vec2"}));
  lift("einsum", ProductOf({"tensors"}));
  lift("addmm", ProductOf({"mat1", "mat2"}, "self"));
  lift("linear conv1d conv2d conv3d convolution", ProductOf({"input", "weight"}, "bias"));
  lift("vdot", InnerProductOf("self", "other"));
  lift("linalg_vecdot", InnerProductOf("x", "y"));
  return rows;
}

const AtenFamily kFamily("On complex64, besides views and copies", Operators());

}  // namespace
}  // namespace limber::torch_import
