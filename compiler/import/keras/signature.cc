#include "compiler/import/keras/signature.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

namespace limber::keras_import {
namespace {

constexpr std::string_view kPlaceholders[] = {"",     "?",   "*",       "-1",     "none",
                                              "null", "unk", "unknown", "dynamic"};

// In the spelling of --shape.
std::vector<std::string> DeclaredSizes(const Json& shape) {
  std::vector<std::string> sizes;
  for (const Json& size : shape.list()) {
    sizes.push_back(size.is_null() ? "None" : absl::StrCat(size.integer()));
  }
  return sizes;
}

Shape ShapeOf(const std::string& input, const std::vector<std::string>& sizes,
              std::map<std::string, Dim>& symbols) {
  Expect(sizes.size() <= kMaxRank, "expected at most ", kMaxRank, " axes, got ", sizes.size());
  Shape shape;
  for (const std::string& size : sizes) {
    if (std::ranges::count(kPlaceholders, absl::AsciiStrToLower(size)) != 0) {
      shape.push_back(Dim::Symbol(absl::StrCat(input, ".dim", shape.rank())));
    } else if (int64_t number = 0; absl::SimpleAtoi(size, &number)) {
      Expect(number >= 0, "expected sizes of 0 or more, got ", number);
      shape.push_back(number);
    } else {
      if (!symbols.contains(size)) symbols[size] = Dim::Symbol(size);
      shape.push_back(symbols[size]);
    }
  }
  return shape;
}

}  // namespace

Values DeclareInputs(const ModelPorts& ports, absl::Span<const ShapeOverride> overrides) {
  std::vector<std::string_view> names;
  for (const ModelPorts::Input& input : ports.inputs) names.push_back(input.name);
  std::map<std::string, std::vector<std::string>> given;
  for (const ShapeOverride& shape : overrides) {
    Expect(std::ranges::count(names, shape.input) != 0, "--shape names '", shape.input,
           "', but the model's inputs are: ", absl::StrJoin(names, ", "));
    Expect(given.emplace(shape.input, shape.sizes).second, "--shape names '", shape.input,
           "' twice");
  }

  std::map<std::string, Dim> symbols;
  Values parameters;
  for (const auto& [name, dtype, declared] : ports.inputs) {
    try {
      const auto sizes = given.contains(name) ? given[name] : DeclaredSizes(*declared);
      Expect(sizes.size() == declared->list().size(), "expected ", declared->list().size(),
             " sizes in --shape, got ", sizes.size());
      parameters.emplace_back(Type{dtype, ShapeOf(name, sizes, symbols)});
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
