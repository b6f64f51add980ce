#include "compiler/import/torch/node.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace limber::torch_import {
namespace {

// The result's dtype is recorded, and the rest does not change any element.
constexpr std::string_view kAccountedFor[] = {
    "dtype",         "out_dtype",    "layout",        "device",       "pin_memory",
    "memory_format", "non_blocking", "cudnn_enabled", "cudnn_enable", "out",
};

std::map<std::string, RegisteredOperator>& Registry() {
  static absl::NoDestructor<std::map<std::string, RegisteredOperator>> registry;
  return *registry;
}

Expr NumberIn(const Operand& operand, std::string_view name) {
  Expect(!operand.number || operand.number->dtype() != kPackedComplex, "a complex number for '",
         name, "' is not supported");
  if (operand.number) return *operand.number;
  Expect(operand.tensor && operand.tensor.count() == 1, "expected a number for '", name, "'");
  return operand.tensor[Index(operand.tensor.rank(), 0)];
}

Scalar ConstantIn(const Operand& operand, std::string_view name) {
  const std::optional<Scalar> constant = NumberIn(operand, name).constant();
  if (!constant) Refuse("a value of '", name, "' that depends on the run is not supported");
  return *constant;
}

int64_t IntegerIn(const Operand& operand, std::string_view name) {
  const Scalar constant = ConstantIn(operand, name);
  Expect(!IsFloat(constant.dtype), "expected an integer for '", name, "'");
  return constant.integer();
}

std::vector<Operand> ItemsOf(const Operand& operand) {
  return operand.items.value_or(std::vector{operand});
}

}  // namespace

AtenNode::AtenNode(const FxGraph& graph, const FxNode& node, std::vector<Operand> operands,
                   Facts& facts)
    : graph_(&graph),
      node_(&node),
      operands_(std::move(operands)),
      taken_(operands_.size()),
      facts_(&facts) {}

DType AtenNode::dtype(size_t output) const {
  const TensorRecord* record =
      output < output_count() ? graph_->FindTensor(node_->outputs[output]) : nullptr;
  Expect(record != nullptr, "expected a tensor as its result");
  return dtype_.value_or(record->dtype);
}

const TensorRecord& AtenNode::RecordOf(std::string_view name) const {
  const TensorRecord* record = Has(name) ? graph_->FindTensor(node_->Find(name)->text) : nullptr;
  if (record == nullptr) Refuse("expected a tensor for '", name, "'");
  return *record;
}

const TensorRecord& AtenNode::self_record() const {
  return self_record_ != nullptr
             ? *self_record_
             : RecordOf(node_->arguments.empty() ? "self" : node_->arguments[0].first);
}

const Operand& AtenNode::Get(std::string_view name) {
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (node_->arguments[i].first != name) continue;
    taken_[i] = true;
    Expect(operands_[i].other.empty(), "a ", operands_[i].other, " for '", name,
           "' is not supported");
    return operands_[i];
  }
  Refuse("the argument '", name, "' is missing");
}

const std::vector<Operand>& AtenNode::TakeAll() {
  taken_.assign(taken_.size(), true);
  return operands_;
}

void AtenNode::Ignore(std::initializer_list<std::string_view> names) {
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (std::ranges::count(names, node_->arguments[i].first) != 0) taken_[i] = true;
  }
}

void AtenNode::Replace(std::string_view name, const Operand& operand) {
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (node_->arguments[i].first == name) operands_[i] = operand;
  }
}

Value AtenNode::self() {
  Expect(!operands_.empty(), "expected an argument");
  return Tensor(node_->arguments[0].first);
}

Value AtenNode::Tensor(std::string_view name) {
  const Value tensor = Get(name).tensor;
  Expect(static_cast<bool>(tensor), "expected a tensor for '", name, "'");
  return tensor;
}

Values AtenNode::Tensors(std::string_view name) {
  Values tensors;
  for (const Operand& item : ItemsOf(Get(name))) tensors.push_back(item.tensor);
  return tensors;
}

Expr AtenNode::Number(std::string_view name, std::optional<Expr> otherwise) {
  return otherwise && !Has(name) ? *otherwise : NumberIn(Get(name), name);
}

Dim AtenNode::Size(Builder& op, std::string_view name, std::optional<Dim> otherwise) {
  return otherwise && !Has(name) ? *otherwise : op.SizeOf(Number(name));
}

Shape AtenNode::Sizes(Builder& op, std::string_view name) {
  Shape sizes;
  for (const Operand& item : ItemsOf(Get(name))) sizes.push_back(op.SizeOf(NumberIn(item, name)));
  return sizes;
}

int64_t AtenNode::Int(std::string_view name, std::optional<int64_t> otherwise) {
  return otherwise && !Has(name) ? *otherwise : IntegerIn(Get(name), name);
}

double AtenNode::Float(std::string_view name, std::optional<double> otherwise) {
  return otherwise && !Has(name) ? *otherwise : ConstantIn(Get(name), name).real();
}

bool AtenNode::Flag(std::string_view name, bool otherwise) {
  return Has(name) ? Int(name) != 0 : otherwise;
}

Axes AtenNode::Ints(std::string_view name) {
  Axes numbers;
  if (!Has(name)) return numbers;
  for (const Operand& item : ItemsOf(Get(name))) numbers.push_back(IntegerIn(item, name));
  return numbers;
}

std::string AtenNode::Text(std::string_view name, std::string_view otherwise) {
  if (!Has(name)) return std::string(otherwise);
  const std::optional<std::string>& text = Get(name).text;
  if (!text) Refuse("expected a string for '", name, "'");
  return *text;
}

int AtenNode::Choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const std::string text = Text(name, *choices.begin());
  const auto* found = std::ranges::find(choices, text);
  Expect(found != choices.end(), "expected one of '", absl::StrJoin(choices, "', '"), "' for '",
         name, "', got '", text, "'");
  return static_cast<int>(found - choices.begin());
}

AtenNode AtenNode::WithSelf(Value self, const TensorRecord* record) const {
  AtenNode copy = *this;
  copy.operands_.at(0) = self;
  if (record != nullptr) copy.self_record_ = record;
  return copy;
}

void AtenNode::ExpectAllTaken() const {
  for (size_t i = 0; i < operands_.size(); ++i) {
    const auto& [name, argument] = node_->arguments[i];
    Expect(taken_[i] || argument.kind == Argument::Kind::kNone ||
               std::ranges::count(kAccountedFor, name) != 0,
           "the argument '", name, "' is not supported");
  }
}

AtenFamily::AtenFamily(std::string_view title, std::vector<AtenOperator> operators) {
  for (const AtenOperator& row : operators) {
    for (std::string_view name : absl::StrSplit(row.names, ' ')) {
      Registry()[absl::StrCat(absl::StrContains(name, '.') ? "" : "aten.", name)] = {title, row};
    }
  }
}

const std::map<std::string, RegisteredOperator>& AtenOperators() { return Registry(); }

}  // namespace limber::torch_import
