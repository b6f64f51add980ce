#include "tools/vmrun/values.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/float_format.h"

namespace limber::vmrun {
namespace {

constexpr int64_t kElementsShown = 8;
constexpr size_t kTensorsShown = 4;

uint64_t BitsAt(const Tensor& tensor, int64_t index) {
  const int width = ByteSize(tensor.dtype());
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(tensor.data()) + index * width, width);
  return bits;
}

double FloatAt(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::kFloat32) return static_cast<const float*>(tensor.data())[index];
  return DecodeFloat(tensor.dtype(), BitsAt(tensor, index));
}

std::string TextAt(const Tensor& tensor, int64_t index, int digits) {
  const uint64_t bits = BitsAt(tensor, index);
  const int unused_bits = 64 - 8 * ByteSize(tensor.dtype());
  switch (Info(tensor.dtype()).kind) {
    case DTypeKind::kBool: return bits != 0 ? "true" : "false";
    case DTypeKind::kString:
      return absl::StrCat("\"", absl::Utf8SafeCEscape(tensor.string_at(index)), "\"");
    case DTypeKind::kUnsigned: return absl::StrCat(bits);
    case DTypeKind::kSigned:
      return absl::StrCat(static_cast<int64_t>(bits << unused_bits) >> unused_bits);
    case DTypeKind::kFloat: return absl::StrFormat("%.*g", digits, FloatAt(tensor, index));
  }
  __builtin_unreachable();
}

std::string Describe(const OwnedValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    return DescribeTensor(tensor->dtype(), tensor->shape());
  }
  if (const auto* sequence = std::get_if<Sequence>(&value)) {
    return absl::StrCat("a sequence of ", sequence->size());
  }
  return "no value";
}

std::string Position(absl::Span<const int64_t> shape, int64_t index) {
  std::vector<int64_t> position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    position[axis] = index % shape[axis];
  }
  return absl::StrCat("[", absl::StrJoin(position, ", "), "]");
}

// The 16-bit floats get a few units in the last place.
double DefaultRelativeTolerance(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1p-8;
  return dtype == DType::kBFloat16 ? 0x1p-6 : 1e-3;
}

std::string ElementDifference(const Tensor& got, const Tensor& expected,
                              const Tolerance& tolerance) {
  const double relative = tolerance.relative.value_or(DefaultRelativeTolerance(got.dtype()));
  const auto matches = [&](int64_t index) {
    if (got.dtype() == DType::kString) return got.string_at(index) == expected.string_at(index);
    if (!IsFloat(got.dtype())) return BitsAt(got, index) == BitsAt(expected, index);
    const double value = FloatAt(got, index);
    const double wanted = FloatAt(expected, index);
    if (std::isnan(wanted)) return std::isnan(value);
    if (std::isinf(wanted)) return value == wanted;
    return std::abs(value - wanted) <= tolerance.absolute + relative * std::abs(wanted);
  };

  const int64_t count = got.element_count();
  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t index = 0; index < count; ++index) {
    if (!matches(index) && wrong++ == 0) first = index;
  }
  if (wrong == 0) return "";
  const int digits = got.dtype() == DType::kFloat64 ? 17 : 9;
  return absl::StrFormat("%d of %d elements differ; at %s expected %s, got %s", wrong, count,
                         Position(got.shape(), first), TextAt(expected, first, digits),
                         TextAt(got, first, digits));
}

}  // namespace

std::string Summarize(const OwnedValue& value) {
  std::string summary = Describe(value);
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    for (int64_t index = 0; index < std::min(tensor->element_count(), kElementsShown); ++index) {
      absl::StrAppend(&summary, index == 0 ? " = " : ", ", TextAt(*tensor, index, 6));
    }
    if (tensor->element_count() > kElementsShown) summary += ", ...";
  } else if (const auto* sequence = std::get_if<Sequence>(&value)) {
    for (size_t index = 0; index < std::min(sequence->size(), kTensorsShown); ++index) {
      absl::StrAppend(&summary, "\n  ", Summarize((*sequence)[index]));
    }
    if (sequence->size() > kTensorsShown) summary += "\n  ...";
  }
  return summary;
}

std::string Difference(const OwnedValue& got, const OwnedValue& expected,
                       const Tolerance& tolerance) {
  // A description holds the kind of value, and its dtype and shape or its length.
  if (Describe(got) != Describe(expected)) {
    return absl::StrCat("expected ", Describe(expected), ", got ", Describe(got));
  }
  if (const auto* tensor = std::get_if<Tensor>(&got)) {
    return ElementDifference(*tensor, std::get<Tensor>(expected), tolerance);
  }
  if (const auto* sequence = std::get_if<Sequence>(&got)) {
    for (size_t index = 0; index < sequence->size(); ++index) {
      const std::string difference =
          Difference((*sequence)[index], std::get<Sequence>(expected)[index], tolerance);
      if (!difference.empty()) return absl::StrCat("tensor ", index, ": ", difference);
    }
  }
  return "";
}

}  // namespace limber::vmrun
