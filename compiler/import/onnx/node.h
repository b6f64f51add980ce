#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "compiler/ir/builder.h"

namespace limber::onnx_import {

// The graph that a Loop, a Scan or a SequenceMap runs.
struct OnnxBody {
  std::vector<std::optional<int>> declared_ranks;  // one for each input
  size_t output_count;
  // Adds a copy of it where the builder stands.
  std::function<Values(const Values& inputs)> import;
};

// One ONNX node, as an operator's adapter sees it. Protobuf stays behind this, so adapters build
// fast.
//
// A node is refused if it has an attribute that its adapter never asks for, more inputs than the
// adapter takes, or uses an output that the adapter does not give.
class OnnxNode {
 public:
  // A tensor attribute is a constant Value.
  using Attribute = std::variant<int64_t, float, std::string, Value, std::vector<int64_t>,
                                 std::vector<float>, std::vector<std::string>, Type>;

  virtual ~OnnxNode() = default;

  // The version of the default domain that the model imports.
  virtual int opset() const = 0;

  // An input that is left out is a Value that tests false.
  virtual const Values& inputs() const = 0;
  Value optional_input(size_t i) const { return i < inputs().size() ? inputs()[i] : Value(); }
  Value input(size_t i) const;

  virtual int output_count() const = 0;
  virtual bool has_output(int i) const = 0;

  // For an operator whose results' ranks depend on sizes. If only the run can tell, this node and
  // those after it are imported once for each answer, until their ranks agree again.
  virtual bool Decide(Condition condition) = 0;

  virtual OnnxBody TakeBody() = 0;

  virtual std::optional<Attribute> TakeAttribute(std::string_view name) = 0;

  // T is one of Attribute's types.
  template <typename T>
  std::optional<T> Find(std::string_view name) {
    std::optional<Attribute> attribute = TakeAttribute(name);
    if (!attribute) return std::nullopt;
    Expect(std::holds_alternative<T>(*attribute), "attribute '", name, "' has the wrong type");
    return std::get<T>(*std::move(attribute));
  }
  template <typename T>
  T Get(std::string_view name) {
    std::optional<T> value = Find<T>(name);
    if (!value) Refuse("attribute '", name, "' is missing");
    return *std::move(value);
  }

  int64_t Int(std::string_view name, int64_t otherwise);
  float Float(std::string_view name, float otherwise);
  bool Flag(std::string_view name, bool otherwise = false);
  Axes Ints(std::string_view name, const Axes& otherwise);
  std::optional<DType> FindType(std::string_view name);

  // The position of a string attribute among `choices`, as an enum. The first is the default.
  template <typename Enum = int>
  Enum Choice(std::string_view name, absl::Span<const std::string_view> choices) {
    return static_cast<Enum>(ChoicePosition(name, choices));
  }

 private:
  int ChoicePosition(std::string_view name, absl::Span<const std::string_view> choices);
};

// What an adapter returns: one value, or several.
struct Outputs : Values {
  using Values::Values;
  Outputs(Values values) : Values(std::move(values)) {}  // NOLINT(google-explicit-constructor)
  Outputs(Value value) : Values{value} {}                // NOLINT(google-explicit-constructor)
};

// A row of a family's table. Its adapter serves every opset, and only turns the node's arguments
// into a call of a definition in compiler/ops.
struct OnnxOperator {
  static constexpr int kAnyCount = INT32_MAX;

  std::string_view name;
  int max_inputs;
  Outputs (*adapt)(Builder& op, OnnxNode& node);
};

// The domain of ONNX Runtime's own operators, which its optimiser and its quantiser write.
inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

// A family's file registers its table with one of these at namespace scope.
struct OnnxFamily {
  OnnxFamily(std::string_view title, absl::Span<const OnnxOperator> operators,
             std::string_view domain = "");

  std::string_view title;
  absl::Span<const OnnxOperator> operators;
  std::string_view domain;  // empty for the default domain
};

absl::Span<const OnnxFamily> OnnxFamilies();
const OnnxOperator* FindOnnxOperator(std::string_view name, std::string_view domain = "");

}  // namespace limber::onnx_import
