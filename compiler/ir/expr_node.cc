#include "compiler/ir/expr_node.h"

#include <algorithm>
#include <deque>
#include <tuple>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"

namespace limber {
namespace {

auto Identity(const ExprNode* node) {
  return std::tie(node->op, node->dtype, node->operands, node->bits, node->dim, node->tensor,
                  node->fault);
}

struct NodeHash {
  size_t operator()(const ExprNode* node) const { return absl::HashOf(Identity(node)); }
};

struct NodeEqual {
  bool operator()(const ExprNode* a, const ExprNode* b) const { return Identity(a) == Identity(b); }
};

uint64_t Bit(Op op) { return uint64_t{1} << static_cast<int>(op); }

Expr SizeAs(DType dtype, Dim size) {
  if (size.constant()) return Scalar::FromInteger(dtype, size.constant_term());
  return Intern({.op = Op::kSize, .dtype = dtype, .dim = size});
}

}  // namespace

Expr Intern(ExprNode description) {
  static absl::NoDestructor<std::deque<ExprNode>> nodes;
  static absl::NoDestructor<absl::flat_hash_set<const ExprNode*, NodeHash, NodeEqual>> interned;
  if (auto found = interned->find(&description); found != interned->end()) return Expr(*found);

  ExprNode& node = nodes->emplace_back(std::move(description));
  node.id = nodes->size();
  node.contained_ops = Bit(node.op);
  node.indices.assign(node.dim.indices().begin(), node.dim.indices().end());
  for (Expr& operand : node.operands) {
    operand = Expr(operand.node());  // Its type is settled, so it is a literal no more.
    node.contained_ops |= operand.node()->contained_ops;
    node.indices.insert(node.indices.end(), operand.indices().begin(), operand.indices().end());
  }
  if (node.op == Op::kReduce) std::erase(node.indices, node.dim);
  std::ranges::sort(node.indices, {}, &Dim::id);
  node.indices.erase(std::ranges::unique(node.indices).begin(), node.indices.end());
  interned->insert(&node);
  return Expr(&node);
}

Expr::Expr(Dim size) : Expr(SizeAs(DType::kInt64, size)) {}
Expr::Expr(Condition condition) : Expr(SizeAs(DType::kBool, condition.value())) {}
Expr::Expr(Scalar constant)
    : Expr(Intern({.op = Op::kConstant, .dtype = constant.dtype, .bits = constant.bits})) {}

Op Expr::op() const { return node_->op; }
DType Expr::dtype() const { return node_->dtype; }
absl::Span<const Expr> Expr::operands() const { return node_->operands; }
uint32_t Expr::id() const { return node_->id; }
Value Expr::tensor() const { return node_->tensor; }
Dim Expr::variable() const { return node_->dim; }
Op Expr::combine() const { return static_cast<Op>(node_->bits); }
Math Expr::function() const { return static_cast<Math>(node_->bits); }
const FaultText& Expr::fault() const { return *node_->fault; }
absl::Span<const Dim> Expr::indices() const { return node_->indices; }
bool Expr::Contains(Op op) const { return (node_->contained_ops & Bit(op)) != 0; }

bool Expr::DependsOn(Dim index) const {
  return std::ranges::find(node_->indices, index) != node_->indices.end();
}

std::optional<Scalar> Expr::constant() const {
  return op() == Op::kConstant ? std::optional(Scalar{dtype(), node_->bits}) : std::nullopt;
}

std::optional<Dim> Expr::size() const {
  if (op() == Op::kSize) return node_->dim;
  const bool may_be_size = dtype() == DType::kInt64 || dtype() == DType::kBool;
  return op() == Op::kConstant && may_be_size ? std::optional(Dim(node_->bits)) : std::nullopt;
}

}  // namespace limber
