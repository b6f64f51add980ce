#include "compiler/import/keras/signature.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/import/input_shapes.h"

namespace limber::keras_import {
namespace {

Shape ShapeOf(const std::string& input, const Json& declared, const InputShapes& shapes) {
  const size_t rank = declared.list().size();
  if (const Shape* given = shapes.Given(input)) {
    Expect(given->size() == rank, "expected ", rank, " sizes in --shape, got ", given->size());
    return *given;
  }
  Expect(rank <= kMaxRank, "expected at most ", kMaxRank, " axes, got ", rank);
  Shape shape;
  for (const Json& size : declared.list()) {
    if (size.is_null()) {
      shape.push_back(InputShapes::Unnamed(input, shape.rank()));
    } else {
      Expect(size.integer() >= 0, "expected sizes of 0 or more, got ", size.integer());
      shape.push_back(size.integer());
    }
  }
  return shape;
}

}  // namespace

Values DeclareInputs(const ModelPorts& ports, absl::Span<const ShapeOverride> overrides) {
  std::vector<std::string_view> names;
  for (const ModelPorts::Input& input : ports.inputs) names.push_back(input.name);
  const InputShapes shapes(names, overrides);
  Values parameters;
  for (const auto& [name, dtype, declared] : ports.inputs) {
    try {
      parameters.emplace_back(Type{dtype, ShapeOf(name, *declared, shapes)});
    } catch (const ModelError& error) {
      Refuse("input '", name, "': ", error.what());
    }
  }
  return parameters;
}

std::vector<std::string> NameOutputs(const ModelPorts& ports, size_t count) {
  const std::vector<std::string>& layers = ports.output_layers;
  std::set<std::string> taken(layers.begin(), layers.end());
  std::map<std::string, int> uses;
  std::vector<std::string> names;
  for (size_t i = 0; i < count; ++i) {
    const std::string& layer = layers[std::min(i, layers.size() - 1)];
    std::string name = layer;
    if (int& used = uses[layer]; used++ > 0) {
      for (int n = used - 1; !taken.insert(name).second; ++n) name = absl::StrCat(layer, "_", n);
    }
    names.push_back(name);
  }
  return names;
}

}  // namespace limber::keras_import
