#include <string>

#include "absl/strings/str_cat.h"
#include "shapefn/dim.h"

namespace limber {
namespace {

// Dims share their parts, so their text can be exponentially longer than they are.
constexpr size_t kReadableLength = 300;

std::string_view FunctionName(Dim atom) {
  if (atom.kind() == Dim::Kind::kBroadcast) return "broadcast";
  switch (atom.opcode()) {
    using enum ShapeOpcode;
    case kAdd: return "add";
    case kSubtract: return "subtract";
    case kMultiply: return "multiply";
    case kMinimum: return "min";
    case kMaximum: return "max";
    case kAddSaturating: return "saturating_add";
    case kMultiplySaturating: return "saturating_multiply";
    default: return "select";
  }
}

std::string_view InfixSign(Dim atom) {
  if (atom.Is(ShapeOpcode::kFloorDivide)) return "/";
  if (atom.Is(ShapeOpcode::kModulo)) return "%";
  if (atom.Is(ShapeOpcode::kLess)) return " < ";
  return atom.Is(ShapeOpcode::kEqual) ? " == " : "";
}

struct Writer {
  void Write(Dim dim) {
    if (text.size() > limit) return;
    if (dim.kind() == Dim::Kind::kPolynomial) {
      WritePolynomial(dim);
    } else if (dim.kind() == Dim::Kind::kSymbol || dim.kind() == Dim::Kind::kIndex) {
      text += name_of(dim);
    } else if (const std::string_view sign = InfixSign(dim); !sign.empty()) {
      const bool compares = sign.size() > 1;
      WriteOperand(dim.operands()[0], compares);
      text += sign;
      WriteOperand(dim.operands()[1], compares);
    } else {
      text += FunctionName(dim);
      for (const Dim& operand : dim.operands()) {
        text += &operand == dim.operands().data() ? "(" : ", ";
        Write(operand);
      }
      text += ')';
    }
  }

  void WriteOperand(Dim dim, bool sums_bind = false) {
    const bool is_sum = dim.kind() == Dim::Kind::kPolynomial && !(dim.constant() >= 0);
    const bool bracket = is_sum ? !sums_bind : !InfixSign(dim).empty();
    text += bracket ? "(" : "";
    Write(dim);
    text += bracket ? ")" : "";
  }

  void WritePolynomial(Dim dim) {
    bool first = true;
    auto write_term = [&](int64_t coefficient, absl::Span<const Dim> factors) {
      text += coefficient < 0 ? (first ? "-" : " - ") : (first ? "" : " + ");
      first = false;
      const uint64_t magnitude =
          coefficient < 0 ? -static_cast<uint64_t>(coefficient) : coefficient;
      const bool shows_magnitude = magnitude != 1 || factors.empty();
      if (shows_magnitude) absl::StrAppend(&text, magnitude);
      for (const Dim& factor : factors) {
        if (shows_magnitude || &factor != factors.data()) text += '*';
        WriteOperand(factor);
      }
    };
    for (const Term& term : dim.terms()) write_term(term.coefficient, term.factors);
    if (first || dim.constant_term() != 0) write_term(dim.constant_term(), {});
  }

  absl::FunctionRef<std::string(Dim)> name_of;
  size_t limit;
  std::string text;
};

}  // namespace

std::string ToString(Dim dim, absl::FunctionRef<std::string(Dim)> name_of) {
  Writer writer{name_of, std::string::npos};
  writer.Write(dim);
  return std::move(writer.text);
}

std::string ToString(Dim dim) {
  auto name_of = [](Dim variable) {
    return variable.kind() == Dim::Kind::kSymbol ? variable.name()
                                                 : absl::StrCat("i", variable.index_number());
  };
  Writer writer{name_of, kReadableLength};
  writer.Write(dim);
  if (writer.text.size() > kReadableLength)
    writer.text.replace(kReadableLength, std::string::npos, "...");
  return std::move(writer.text);
}

}  // namespace limber
