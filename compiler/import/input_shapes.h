#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "compiler/import/options.h"
#include "compiler/ir/graph.h"

namespace limber {

// The sizes of a model's inputs, as `--shape` gives them or as the model names them.
class InputShapes {
 public:
  // Refuses a shape for what is not one of `inputs`.
  InputShapes(absl::Span<const std::string_view> inputs, absl::Span<const ShapeOverride> overrides);

  // What `--shape` says of an input, or null.
  const Shape* Given(std::string_view input) const;

  // Axes with one name share a symbol, unless the name is a placeholder such as "?".
  Dim Named(std::string_view name, std::string_view input, int axis);
  // The same, but the symbol is this axis's alone unless `--shape` uses the name.
  Dim Labelled(std::string_view name, std::string_view input, int axis);
  static Dim Unnamed(std::string_view input, int axis);

 private:
  absl::flat_hash_map<std::string, Shape> given_;
  absl::flat_hash_map<std::string, Dim> symbols_;
};

}  // namespace limber
