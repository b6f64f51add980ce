#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/device.h"
#include "base/dtype.h"
#include "base/rank.h"

namespace limber {

// Each element of a string tensor is a uint32: a position in such a list, of UTF-8 strings.
using Strings = std::vector<std::string>;

// A dense, row-major tensor that owns neither its shape nor its elements.
struct TensorView {
  DType dtype;
  absl::Span<const int64_t> shape;
  const void* data;  // may be null if there are no elements
  Device device = Device::kCpu;
  const Strings* strings = nullptr;
};

// Such as "float32[2, 3]".
std::string DescribeTensor(DType dtype, absl::Span<const int64_t> shape);

// Fails for a negative size, a rank past kMaxRank, or more bytes than an int64 counts.
absl::StatusOr<int64_t> TensorByteSize(DType dtype, absl::Span<const int64_t> shape);

// A dense, row-major tensor. Copies share the elements, which live until the last copy is gone.
// Copies may be used and destroyed on any threads; nothing orders their access to the elements.
class Tensor {
 public:
  // These are for the CPU. The elements start on a 64-byte boundary, and the first leaves them
  // uninitialised.
  static absl::StatusOr<Tensor> Allocate(DType dtype, absl::Span<const int64_t> shape);
  static absl::StatusOr<Tensor> CopyOf(TensorView source);
  static absl::StatusOr<Tensor> OfStrings(absl::Span<const int64_t> shape, Strings elements);

  // Wraps memory that `owner` keeps alive. With no owner, the caller must keep it alive.
  Tensor(DType dtype, absl::Span<const int64_t> shape, void* data, std::shared_ptr<void> owner,
         Device device = Device::kCpu, std::shared_ptr<const Strings> strings = nullptr)
      : dtype_(dtype),
        device_(device),
        shape_(shape.begin(), shape.end()),
        data_(data),
        owner_(std::move(owner)),
        strings_(std::move(strings)) {}

  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  absl::Span<const int64_t> shape() const { return shape_; }
  int64_t element_count() const;
  int64_t byte_size() const { return element_count() * ByteSize(dtype_); }
  void* data() const { return data_; }
  const std::shared_ptr<void>& owner() const { return owner_; }
  const std::shared_ptr<const Strings>& strings() const { return strings_; }

  // An element of a string tensor, in row-major order.
  const std::string& string_at(int64_t position) const {
    return (*strings_)[static_cast<const uint32_t*>(data_)[position]];
  }

  // `Element` must be as wide as the dtype.
  template <typename Element>
  absl::Span<Element> elements() const {
    return absl::MakeSpan(static_cast<Element*>(data_), element_count());
  }

  // Valid until this object is moved, assigned or destroyed.
  TensorView view() const { return {dtype_, shape_, data_, device_, strings_.get()}; }

 private:
  DType dtype_;
  Device device_;
  absl::InlinedVector<int64_t, 6> shape_;
  void* data_;
  std::shared_ptr<void> owner_;
  std::shared_ptr<const Strings> strings_;
};

// Tensors of one dtype, which may differ in shape.
using Sequence = std::vector<Tensor>;
using SequenceView = absl::Span<const TensorView>;

// What a model returns, and what it borrows. The first alternative is an absent optional.
using OwnedValue = std::variant<std::monostate, Tensor, Sequence>;
using ValueView = std::variant<std::monostate, TensorView, SequenceView>;

}  // namespace limber
