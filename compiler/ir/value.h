#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "compiler/ir/scalar.h"
#include "compiler/ir/type.h"

namespace limber {

class Expr;
struct Node;
struct ValueState;

using Index = PerAxis<Expr>;

// A handle on a value of the graph, which is assigned once: by a node, as a block's parameter, or
// as a constant. Constants belong to no block. Like Dims and Exprs, Values are never freed.
class Value {
 public:
  Value() = default;
  explicit Value(Type type);

  // Dense, row-major elements that `owner` keeps alive.
  static Value Constant(DType dtype, Shape shape, absl::Span<const std::byte> bytes,
                        std::shared_ptr<const void> owner);
  static Value Constant(DType dtype, Shape shape, absl::Span<const Scalar> elements);

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  // Refuses a value that is not a tensor of known rank.
  const Shape& shape() const;
  int rank() const { return shape().rank(); }
  Dim dim(int64_t axis) const { return shape()[axis]; }
  Dim count() const { return Product(shape()); }

  // The element at an index, which must be within the shape wherever it is evaluated.
  Expr operator[](const Index& at) const;

  Node* producer() const;
  void set_producer(Node* node) const;

  bool is_constant() const;
  absl::Span<const std::byte> bytes() const;
  const std::shared_ptr<const void>& owner() const;

  // Small tensors are tracked element by element, which is how arithmetic on shapes vanishes. This
  // gives an element, in row-major order, if it is known as an expression without loads.
  std::optional<Expr> known_element(int64_t position) const;
  bool is_tracked() const;
  void Track(std::vector<std::optional<Expr>> elements) const;

  explicit operator bool() const { return state_ != nullptr; }
  friend bool operator==(Value a, Value b) { return a.state_ == b.state_; }
  template <typename H>
  friend H AbslHashValue(H state, Value value) {
    return H::combine(std::move(state), value.state_);
  }

 private:
  ValueState* state_ = nullptr;
};

using Values = std::vector<Value>;

}  // namespace limber
