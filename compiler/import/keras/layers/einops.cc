#include "compiler/import/keras/layers/einops.h"

#include <map>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "compiler/ops/movement.h"

namespace limber::keras_import {
namespace {

// One side of a pattern: for each axis, the names of the axes that it is made of.
using Groups = std::vector<std::vector<std::string>>;

Groups ParseGroups(std::string_view text) {
  Groups groups;
  bool is_open = false;
  const std::string spaced = absl::StrReplaceAll(text, {{"(", " ( "}, {")", " ) "}});
  for (std::string_view word : absl::StrSplit(spaced, ' ', absl::SkipWhitespace())) {
    if (word == "(" || word == ")") {
      Expect(is_open == (word == ")"), "the parentheses of '", text, "' do not match");
      is_open = !is_open;
      if (is_open) groups.emplace_back();
      continue;
    }
    if (!is_open) groups.emplace_back();
    groups.back().emplace_back(word);
  }
  return groups;
}

// The call gives the sizes of all of `names` but one.
Shape SizesOfParts(LayerCall& call, const std::vector<std::string>& names, Dim whole) {
  Shape sizes;
  std::optional<int> inferred;
  for (const std::string& name : names) {
    const Json& given = call.literal(LayerCall::kByName, name);
    if (given.is_null()) {
      Expect(!inferred, "expected a size for '", name, "'");
      inferred = sizes.rank();
    }
    const int64_t size = given.is_null() ? 1 : given.integer();
    Expect(size > 0, "expected a positive size for '", name, "', got ", size);
    sizes.push_back(size);
  }
  return inferred ? sizes.With(*inferred, whole / Product(sizes)) : sizes;
}

}  // namespace

Tensors Rearrange(Builder& op, LayerCall& call) {
  const Value x = call.tensor(0, "tensor").value();
  const std::string& pattern = call.literal(1, "pattern").text();
  const std::pair<std::string_view, std::string_view> sides = absl::StrSplit(pattern, "->");
  const Groups given = ParseGroups(sides.first);
  Expect(std::ssize(given) == x.rank(), "the pattern '", pattern, "' does not fit ", x.type());

  std::map<std::string, int64_t> axes;
  Shape parts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Shape sizes = SizesOfParts(call, given[axis], x.dim(axis));
    op.Require(Eq(Product(sizes), x.dim(axis)), "cannot split axis ", axis, " of ", x.shape(),
               " into ", sizes);
    for (const std::string& name : given[axis]) axes.emplace(name, axes.size());
    parts = parts.Then(sizes);
  }
  Axes order;
  Shape shape;
  for (const std::vector<std::string>& group : ParseGroups(sides.second)) {
    shape.push_back(1);
    for (const std::string& name : group) {
      Expect(axes.contains(name), "the pattern '", pattern, "' does not say what '", name, "' is");
      order.push_back(axes[name]);
      shape[-1] *= parts[order[-1]];
    }
  }
  return {Reshape(op, Transpose(op, Reshape(op, x, parts), order), shape)};
}

}  // namespace limber::keras_import
