#include "compiler/reference/array.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace limber::reference {
namespace {

template <typename... Parts>
absl::Status Mismatch(const Parts&... parts) {
  return absl::InternalError(absl::StrCat(parts...));
}

std::vector<int64_t> IndexAt(int64_t position, std::vector<int64_t> shape) {
  for (int64_t& size : std::views::reverse(shape)) {
    position /= std::exchange(size, position % size);
  }
  return shape;
}

absl::Status Compare(const Array& expected, const Tensor& actual) {
  if (expected.dtype != actual.dtype() || absl::MakeSpan(expected.shape) != actual.shape()) {
    return Mismatch("expected ", DescribeTensor(expected.dtype, expected.shape), ", got ",
                    DescribeTensor(actual.dtype(), actual.shape()));
  }
  const int width = ByteSize(actual.dtype());
  absl::Status first;
  int64_t wrong = 0;
  for (size_t i = 0; i < expected.elements.size(); ++i) {
    const std::byte* address = static_cast<const std::byte*>(actual.data()) + i * width;
    const Scalar element = Scalar::Read(actual.dtype(), address);
    // Reading forgives a bool of 2, or stray bits above a 4-bit number.
    std::byte canonical[sizeof(element.bits)];
    element.Write(canonical);
    const bool well_formed = std::equal(address, address + width, canonical);
    if ((well_formed && expected.elements[i].Admits(element)) || wrong++ > 0) continue;
    first = Mismatch("at [", absl::StrJoin(IndexAt(i, expected.shape), ", "), "] expected ",
                     ToString(expected.elements[i]), ", got ", ToString(Estimate{element}),
                     well_formed ? "" : " with stray bits");
  }
  if (first.ok()) return first;
  return Mismatch(wrong, " elements of ", DescribeTensor(expected.dtype, expected.shape),
                  " are wrong; ", first.message());
}

}  // namespace

int64_t ElementCount(absl::Span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

SharedArray ToArray(TensorView tensor) {
  Array array{tensor.dtype, {tensor.shape.begin(), tensor.shape.end()}};
  const auto* bytes = static_cast<const std::byte*>(tensor.data);
  array.elements.resize(ElementCount(tensor.shape));
  for (Estimate& element : array.elements) {
    element = {Scalar::Read(tensor.dtype, bytes)};
    bytes += ByteSize(tensor.dtype);
  }
  return std::make_shared<Array>(std::move(array));
}

Datum ToDatum(const OwnedValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return ToArray(tensor->view());
  const auto* sequence = std::get_if<Sequence>(&value);
  if (sequence == nullptr) return {};
  Arrays arrays;
  for (const Tensor& tensor : *sequence) arrays.push_back(ToArray(tensor.view()));
  return arrays;
}

absl::Status Compare(const Datum& expected, const OwnedValue& actual) {
  constexpr std::string_view kKinds[] = {"nothing", "a tensor", "a sequence"};
  if (expected.index() != actual.index()) {
    return Mismatch("expected ", kKinds[expected.index()], ", got ", kKinds[actual.index()]);
  }
  if (const auto* array = std::get_if<SharedArray>(&expected)) {
    return Compare(**array, std::get<Tensor>(actual));
  }
  const auto* arrays = std::get_if<Arrays>(&expected);
  if (arrays == nullptr) return absl::OkStatus();
  const auto& tensors = std::get<Sequence>(actual);
  if (arrays->size() != tensors.size()) {
    return Mismatch("expected ", arrays->size(), " tensors, got ", tensors.size());
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const absl::Status status = Compare(*(*arrays)[i], tensors[i]);
    if (!status.ok()) return Mismatch("tensor ", i, ": ", status.message());
  }
  return absl::OkStatus();
}

}  // namespace limber::reference
