#include "compiler/import/onnx/node.h"

#include <algorithm>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"

namespace limber::onnx_import {
namespace {

using DomainAndName = std::pair<std::string_view, std::string_view>;

struct Registry {
  std::vector<OnnxFamily> families;
  absl::flat_hash_map<DomainAndName, const OnnxOperator*> operators;
};

Registry& TheRegistry() {
  static absl::NoDestructor<Registry> registry;
  return *registry;
}

}  // namespace

Value OnnxNode::input(size_t i) const {
  Expect(static_cast<bool>(optional_input(i)), "input ", i, " is missing");
  return inputs()[i];
}

int64_t OnnxNode::Int(std::string_view name, int64_t otherwise) {
  return Find<int64_t>(name).value_or(otherwise);
}

float OnnxNode::Float(std::string_view name, float otherwise) {
  return Find<float>(name).value_or(otherwise);
}

bool OnnxNode::Flag(std::string_view name, bool otherwise) {
  return Int(name, otherwise ? 1 : 0) != 0;
}

Axes OnnxNode::Ints(std::string_view name, const Axes& otherwise) {
  return Find<std::vector<int64_t>>(name).value_or(otherwise);
}

std::optional<DType> OnnxNode::FindType(std::string_view name) {
  const std::optional<int64_t> code = Find<int64_t>(name);
  if (!code) return std::nullopt;
  const std::optional<DType> dtype = DTypeFromCode(*code);
  Expect(dtype.has_value(), "attribute '", name, "': expected a string or a real type, got type ",
         *code);
  return dtype;
}

int OnnxNode::ChoicePosition(std::string_view name, absl::Span<const std::string_view> choices) {
  const std::string given = Find<std::string>(name).value_or(std::string(choices[0]));
  const auto* found = std::ranges::find(choices, given);
  Expect(found != choices.end(), "attribute '", name, "': expected one of ",
         absl::StrJoin(choices, ", "), ", got '", given, "'");
  return static_cast<int>(found - choices.begin());
}

OnnxFamily::OnnxFamily(std::string_view title, absl::Span<const OnnxOperator> operators,
                       std::string_view domain)
    : title(title), operators(operators), domain(domain) {
  TheRegistry().families.push_back(*this);
  for (const OnnxOperator& row : operators) {
    TheRegistry().operators.emplace(DomainAndName(domain, row.name), &row);
  }
}

absl::Span<const OnnxFamily> OnnxFamilies() { return TheRegistry().families; }

const OnnxOperator* FindOnnxOperator(std::string_view name, std::string_view domain) {
  const auto found = TheRegistry().operators.find(DomainAndName(domain, name));
  return found == TheRegistry().operators.end() ? nullptr : found->second;
}

}  // namespace limber::onnx_import
