#pragma once

#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "vm/tensor.h"

namespace limber {

// Lends Values to Session::Run. They must stay where they are for as long as this lives.
class ValueViews {
 public:
  explicit ValueViews(absl::Span<const OwnedValue> values) {
    for (const OwnedValue& value : values) views_.push_back(View(value));
  }
  ValueViews(const ValueViews&) = delete;
  ValueViews& operator=(const ValueViews&) = delete;

  absl::Span<const ValueView> span() const { return views_; }

 private:
  ValueView View(const OwnedValue& value) {
    if (const Tensor* tensor = std::get_if<Tensor>(&value)) return tensor->view();
    if (const Sequence* sequence = std::get_if<Sequence>(&value)) {
      std::vector<TensorView>& elements = sequences_.emplace_back();
      for (const Tensor& element : *sequence) elements.push_back(element.view());
      return SequenceView(elements);
    }
    return {};
  }

  absl::InlinedVector<ValueView, 8> views_;
  std::vector<std::vector<TensorView>> sequences_;
};

}  // namespace limber
