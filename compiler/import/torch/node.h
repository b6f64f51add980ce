#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/import/torch/facts.h"
#include "compiler/import/torch/program.h"
#include "compiler/ir/builder.h"

// What the adapters of PyTorch's operators see and give.
namespace limber::torch_import {

// A tensor, one of Python's numbers, a string, a list of those, or None.
struct Operand {
  Operand() = default;
  Operand(Value value) : tensor(value) {}  // NOLINT(google-explicit-constructor)
  Operand(Expr value) : number(value) {}   // NOLINT(google-explicit-constructor)

  Value tensor;
  std::optional<Expr> number;
  std::optional<std::string> text;
  std::optional<std::vector<Operand>> items;
  std::string other;  // what it is, if none of those and not None
};

// One call of an operator. Arguments are named as in its schema. One that no adapter asks for is
// refused, but for those that only say what the export has recorded, such as `dtype` and `device`.
class AtenNode {
 public:
  AtenNode(const FxGraph& graph, const FxNode& node, std::vector<Operand> operands, Facts& facts);

  const std::string& overload() const { return node_->overload; }
  size_t output_count() const { return node_->outputs.size(); }
  Facts& facts() const { return *facts_; }
  // As the export recorded it for an output.
  DType dtype(size_t output = 0) const;
  const TensorRecord& RecordOf(std::string_view name) const;

  // False for a None too.
  bool Has(std::string_view name) const { return node_->Find(name) != nullptr; }
  const Operand& Get(std::string_view name);
  const std::vector<Operand>& TakeAll();
  void Ignore(std::initializer_list<std::string_view> names);

  // The first argument, whatever the schema calls it.
  Value self();
  Value Tensor(std::string_view name);
  Value OptionalTensor(std::string_view name) { return Has(name) ? Tensor(name) : Value(); }
  Values Tensors(std::string_view name);

  // These may be known only at run time, and may be given as a tensor of one element.
  Expr Number(std::string_view name, std::optional<Expr> otherwise = std::nullopt);
  Dim Size(Builder& op, std::string_view name, std::optional<Dim> otherwise = std::nullopt);
  Shape Sizes(Builder& op, std::string_view name);

  // These must be known now. A lone int counts as a list, and a None as an empty one.
  int64_t Int(std::string_view name, std::optional<int64_t> otherwise = std::nullopt);
  double Float(std::string_view name, std::optional<double> otherwise = std::nullopt);
  bool Flag(std::string_view name, bool otherwise = false);
  Axes Ints(std::string_view name);
  std::string Text(std::string_view name, std::string_view otherwise = "");
  // The position of a string among `choices`. The first is the default.
  int Choice(std::string_view name, std::initializer_list<std::string_view> choices);

  // For an adapter that prepares the call for another one.
  void Replace(std::string_view name, const Operand& operand);
  void set_dtype(DType dtype) { dtype_ = dtype; }

  // For an operator that changes an argument without saying so in its name.
  void Overwrite(std::string name, Value value) {
    overwritten_.emplace_back(std::move(name), value);
  }

  // For the walker.
  const std::vector<std::pair<std::string, Value>>& overwritten() const { return overwritten_; }
  AtenNode WithSelf(Value self, const TensorRecord* record = nullptr) const;
  // That of the first argument or, for Aliasing::kStorage, of the tensor that owns its memory.
  const TensorRecord& self_record() const;
  void ExpectAllTaken() const;

 private:
  const FxGraph* graph_;
  const FxNode* node_;
  std::vector<Operand> operands_;
  std::vector<bool> taken_;
  Facts* facts_;
  const TensorRecord* self_record_ = nullptr;
  std::optional<DType> dtype_;
  std::vector<std::pair<std::string, Value>> overwritten_;
};

// What an adapter returns, with lists flattened. One that is left out is refused if it is used.
struct Outputs : std::vector<Operand> {
  using std::vector<Operand>::vector;
  // NOLINTBEGIN(google-explicit-constructor)
  Outputs(const Values& values) : std::vector<Operand>(values.begin(), values.end()) {}
  Outputs(Value value) : std::vector<Operand>{value} {}
  Outputs(Expr number) : std::vector<Operand>{number} {}
  // NOLINTEND(google-explicit-constructor)
};

// Whether an operator's results share memory with its first argument. The adapter of one whose
// results may must only move elements, since it also shows where a write through them lands, unless
// it has a WriteBack.
enum class Aliasing : uint8_t {
  kNever,
  kAlways,
  kIfReshapedInPlace,
  kIfUnchanged,  // in dtype and strides, without `copy` or `train`
  kStorage,      // always, and its adapter gets the tensor that owns the memory
};

using Adapter = std::function<Outputs(Builder& op, AtenNode& node)>;

// What a tensor becomes when its view, which does more than move elements, is given a new value.
using WriteBack = Value (*)(Builder& op, Value viewed, Value view);

// In the place of "aten.", it names the adapter for a node that has complex tensors.
inline constexpr std::string_view kComplexPrefix = "complex.";

// A row of a family's table. Its adapter serves every overload, and the forms that work in place
// (add_), into `out`, or copy instead of viewing (view_copy).
struct AtenOperator {
  std::string names;  // between spaces; in the namespace aten, unless they name another
  Adapter adapt;
  Aliasing aliasing = Aliasing::kNever;
  WriteBack write_back = nullptr;
};

// A family's file registers its table with one of these at namespace scope.
struct AtenFamily {
  AtenFamily(std::string_view title, std::vector<AtenOperator> operators);
};

struct RegisteredOperator {
  std::string_view family;
  AtenOperator row;
};

// By a name such as "aten.add".
const std::map<std::string, RegisteredOperator>& AtenOperators();

}  // namespace limber::torch_import
