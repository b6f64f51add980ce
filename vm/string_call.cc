#include "vm/string_call.h"

#include <algorithm>
#include <cmath>
#include <concepts>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "strings/conversions.h"

namespace limber::vm {
namespace {

using enum DType;
using strings::Kind;

constexpr size_t kQuotedBytes = 100;
constexpr int64_t kElementsPerCheck = 64;

template <typename Element>
Element* ElementsOf(const Slot& tensor) {
  return reinterpret_cast<Element*>(tensor.data);
}

absl::Status Unsuitable(std::string_view expected, std::string_view text) {
  return absl::InvalidArgumentError(
      absl::StrCat("expected ", expected, ", got '", text.substr(0, kQuotedBytes), "'"));
}

// As ONNX Runtime writes them.
std::string FormatFloat(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-INF" : "INF";
  return absl::StrFormat("%.8g", number);
}

std::string Format(const Slot& numbers, int64_t i) {
  if (numbers.dtype == kFloat64) return FormatFloat(ElementsOf<double>(numbers)[i]);
  if (numbers.dtype == kInt64) return absl::StrCat(ElementsOf<int64_t>(numbers)[i]);
  return absl::StrCat(ElementsOf<uint64_t>(numbers)[i]);
}

bool Parse(std::string_view text, const Slot& numbers, int64_t i) {
  if (numbers.dtype == kFloat64) return absl::SimpleAtod(text, &ElementsOf<double>(numbers)[i]);
  const size_t point = text.find_last_not_of("0123456789");
  if (point != text.npos && text[point] == '.') text = text.substr(0, point);
  if (numbers.dtype == kInt64) return absl::SimpleAtoi(text, &ElementsOf<int64_t>(numbers)[i]);
  return absl::SimpleAtoi(text, &ElementsOf<uint64_t>(numbers)[i]);
}

bool TypesSuit(Kind kind, DType operand, DType result) {
  auto is_wide = [](DType dtype) { return ByteSize(dtype) == sizeof(int64_t); };
  switch (kind) {
    case Kind::kMatch: return operand == kString && result == kBool;
    case Kind::kFormat: return is_wide(operand) && result == kString;
    case Kind::kParse: return operand == kString && is_wide(result);
    default: return operand == kString && result == kString;
  }
}

class StringCall {
 public:
  StringCall(Frame& frame, const strings::Matcher& matcher, absl::Span<const Slot> operands)
      : frame_(frame),
        matcher_(matcher),
        operands_(operands),
        shape_(operands[0].shape.span()),
        count_(operands[0].bytes / ByteSize(operands[0].dtype)) {}

  absl::StatusOr<FewSlots> Map(DType dtype) {
    LIMBER_ASSIGN_OR_RETURN(const Slot result, Allocate(dtype, shape_));
    LIMBER_RETURN_IF_ERROR(ForEachElement([&](int64_t i) { return MapElement(result, i); }));
    return FewSlots{result};
  }

  absl::StatusOr<FewSlots> Cut() {
    LIMBER_ASSIGN_OR_RETURN(const Slot counts, Allocate(kInt64, shape_));
    std::vector<uint32_t> numbers;
    strings::Matcher::Pieces pieces;
    int64_t width = 0;
    LIMBER_RETURN_IF_ERROR(ForEachElement([&](int64_t i) -> absl::Status {
      LIMBER_ASSIGN_OR_RETURN(const std::string_view text, TextOf(0, i));
      pieces.clear();
      matcher_.Cut(text, pieces);
      for (const std::string_view piece : pieces) {
        LIMBER_ASSIGN_OR_RETURN(numbers.emplace_back(), frame_.strings.NumberOf(piece));
      }
      ElementsOf<int64_t>(counts)[i] = std::ssize(pieces);
      width = std::max(width, std::ssize(pieces));
      return absl::OkStatus();
    }));

    std::vector<int64_t> shape(shape_.begin(), shape_.end());
    shape.push_back(width);
    LIMBER_ASSIGN_OR_RETURN(const Slot rows, Allocate(kString, shape));
    LIMBER_ASSIGN_OR_RETURN(const uint32_t empty, frame_.strings.NumberOf(""));
    std::ranges::fill(NumbersIn(rows), empty);
    for (int64_t i = 0, first = 0; i < count_; first += ElementsOf<int64_t>(counts)[i++])
      std::copy_n(numbers.begin() + first, ElementsOf<int64_t>(counts)[i],
                  NumbersIn(rows).begin() + i * width);
    return FewSlots{rows, counts};
  }

 private:
  absl::StatusOr<Slot> Allocate(DType dtype, absl::Span<const int64_t> shape) {
    LIMBER_RETURN_IF_ERROR(TensorByteSize(dtype, shape).status());
    Slot tensor{.dtype = dtype};
    tensor.shape.Assign(shape);
    LIMBER_RETURN_IF_ERROR(AllocateElements(frame_.memory, tensor));
    return tensor;
  }

  absl::Status ForEachElement(std::invocable<int64_t> auto visit) {
    for (int64_t i = 0; i < count_; ++i) {
      if (i % kElementsPerCheck == 0 && frame_.watchdog.ShouldStop())
        return frame_.watchdog.status();
      LIMBER_RETURN_IF_ERROR(visit(i));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string_view> TextOf(int operand, int64_t i) const {
    return frame_.strings.At(NumbersIn(operands_[operand])[i]);
  }

  absl::Status MapElement(const Slot& result, int64_t i) {
    auto store = [&](std::string_view text) -> absl::Status {
      LIMBER_ASSIGN_OR_RETURN(NumbersIn(result)[i], frame_.strings.NumberOf(text));
      return absl::OkStatus();
    };
    const Kind kind = matcher_.operation().kind;
    if (kind == Kind::kFormat) return store(Format(operands_[0], i));
    LIMBER_ASSIGN_OR_RETURN(const std::string_view text, TextOf(0, i));
    switch (kind) {
      case Kind::kJoin: {
        LIMBER_ASSIGN_OR_RETURN(const std::string_view second, TextOf(1, i));
        return store(absl::StrCat(text, second));
      }
      case Kind::kMatch:
        ElementsOf<bool>(result)[i] = matcher_.Matches(text);
        return absl::OkStatus();
      case Kind::kParse:
        if (Parse(text, result, i)) return absl::OkStatus();
        return Unsuitable(IsFloat(result.dtype) ? "a number" : "an integer", text);
      default: {
        const auto changed =
            (kind == Kind::kLowerCase ? strings::LowerCase : strings::UpperCase)(text);
        return changed ? store(*changed) : Unsuitable("UTF-8", text);
      }
    }
  }

  Frame& frame_;
  const strings::Matcher& matcher_;
  const absl::Span<const Slot> operands_;
  const absl::Span<const int64_t> shape_;
  const int64_t count_;
};

}  // namespace

absl::StatusOr<FewSlots> CallStrings(Frame& frame, const strings::Matcher& matcher,
                                     absl::Span<const Slot> operands, DType dtype) {
  const Kind kind = matcher.operation().kind;
  for (const Slot& operand : operands) {
    if (!TypesSuit(kind, operand.dtype, dtype) || operand.device != Device::kCpu ||
        operand.shape.span() != operands[0].shape.span()) {
      return absl::InvalidArgumentError(
          absl::StrCat(Name(kind), " cannot make ", Name(dtype), " of ", Describe(operand)));
    }
  }
  StringCall call(frame, matcher, operands);
  return matcher.operation().cuts() ? call.Cut() : call.Map(dtype);
}

}  // namespace limber::vm
