#include "compiler/import/input_shapes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "compiler/ir/model_error.h"

namespace limber {
namespace {

constexpr std::string_view kPlaceholders[] = {"",     "?",   "*",       "-1",     "none",
                                              "null", "unk", "unknown", "dynamic"};

bool IsPlaceholder(std::string_view name) {
  return std::ranges::count(kPlaceholders, absl::AsciiStrToLower(name)) != 0;
}

}  // namespace

InputShapes::InputShapes(absl::Span<const std::string_view> inputs,
                         absl::Span<const ShapeOverride> overrides) {
  for (const auto& [input, sizes] : overrides) {
    Expect(std::ranges::count(inputs, input) != 0, "--shape names '", input,
           "', but the model's inputs are: ", absl::StrJoin(inputs, ", "));
    Expect(!given_.contains(input), "--shape names '", input, "' twice");
    Expect(sizes.size() <= kMaxRank, "input '", input, "': expected at most ", kMaxRank,
           " sizes in --shape, got ", sizes.size());
    Shape& shape = given_[input];
    for (const std::string& size : sizes) {
      int64_t number = 0;
      const bool is_fixed = absl::SimpleAtoi(size, &number) && number != -1;
      Expect(number >= -1, "input '", input, "': expected sizes of 0 or more in --shape, got ",
             number);
      shape.push_back(is_fixed ? Dim(number) : Named(size, input, shape.rank()));
    }
  }
}

const Shape* InputShapes::Given(std::string_view input) const {
  const auto found = given_.find(input);
  return found == given_.end() ? nullptr : &found->second;
}

Dim InputShapes::Named(std::string_view name, std::string_view input, int axis) {
  if (IsPlaceholder(name)) return Unnamed(input, axis);
  const auto [entry, is_new] = symbols_.try_emplace(name);
  if (is_new) entry->second = Dim::Symbol(std::string(name));
  return entry->second;
}

Dim InputShapes::Labelled(std::string_view name, std::string_view input, int axis) {
  return IsPlaceholder(name) || symbols_.contains(name) ? Named(name, input, axis)
                                                        : Dim::Symbol(std::string(name));
}

Dim InputShapes::Unnamed(std::string_view input, int axis) {
  return Dim::Symbol(absl::StrCat(input, ".dim", axis));
}

}  // namespace limber
