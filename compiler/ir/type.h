#pragma once

#include <string>

#include "base/dtype.h"
#include "base/rank.h"
#include "compiler/ir/per_axis.h"
#include "shapefn/dim.h"

namespace limber {

using Shape = PerAxis<Dim>;

// In the shape of what a sequence or an optional holds: a size that is not known.
inline constexpr int64_t kVaries = -1;

// A tensor, or a sequence of tensors; either may be optional.
struct Type {
  enum class Rank : uint8_t {
    kKnown,
    kVaries,   // the value can be passed on and returned, but not computed with
    kVacuous,  // an empty sequence or an absent optional, which fits any shape
  };

  DType dtype;
  Shape shape;
  Rank rank = Rank::kKnown;
  bool is_sequence = false;
  bool is_optional = false;

  bool is_tensor() const { return !is_sequence && !is_optional && rank == Rank::kKnown; }
  bool operator==(const Type&) const = default;
};

// "[batch, 3]" and "float32[batch, 3]", for messages.
std::string ToString(const Shape& shape);
std::string ToString(const Type& type);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(Name(dtype));
}
template <typename Sink>
void AbslStringify(Sink& sink, const Shape& shape) {
  sink.Append(ToString(shape));
}
template <typename Sink>
void AbslStringify(Sink& sink, const Type& type) {
  sink.Append(ToString(type));
}

}  // namespace limber
