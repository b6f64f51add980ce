#include "shapefn/dim_node.h"

#include <algorithm>
#include <array>
#include <deque>
#include <tuple>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"

namespace limber {
namespace {

using enum Dim::Kind;

absl::Span<const Term> OwnTerms(const DimNode* node) {
  return node->kind == kPolynomial ? absl::MakeSpan(node->terms) : absl::Span<const Term>();
}

struct NodeHash {
  size_t operator()(const DimNode* node) const {
    size_t hash = absl::HashOf(node->kind, node->opcode, node->number, node->operands);
    for (const Term& term : OwnTerms(node))
      hash = absl::HashOf(hash, term.coefficient, term.factors);
    return hash;
  }
};

struct NodeEqual {
  bool operator()(const DimNode* a, const DimNode* b) const {
    return std::tie(a->kind, a->opcode, a->number, a->operands) ==
               std::tie(b->kind, b->opcode, b->number, b->operands) &&
           OwnTerms(a) == OwnTerms(b);
  }
};

Range QuotientRange(Range a, Range b) {
  if (b.low < 0) return {};
  if (b.low == 0) return Hull(a, {0, 0});
  auto divide = [](int64_t x, int64_t d) {
    return Evaluate(ShapeOpcode::kFloorDivide, x, d).value_or(0);
  };
  return {a.low == Range::kLowest ? a.low : divide(a.low, a.low < 0 ? b.low : b.high),
          a.high == Range::kHighest ? a.high : divide(a.high, a.high < 0 ? b.high : b.low)};
}

Range OperationRange(const DimNode& node) {
  const Range a = node.operands[0].range();
  const Range b = node.operands[1].range();
  switch (node.opcode) {
    using enum ShapeOpcode;
    case kAdd:
    case kAddSaturating: return a + b;
    case kMultiply:
    case kMultiplySaturating: return a * b;
    case kFloorDivide: return QuotientRange(a, b);
    case kModulo:
      if (b.low > 0) return {0, b.high == Range::kHighest ? b.high : b.high - 1};
      return a.low >= 0 && b.low >= 0 ? Range{0, a.high} : Range{};
    case kMinimum: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case kMaximum: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case kLess:
    case kEqual: return {0, 1};
    case kSelect: return Hull(b, node.operands[2].range());
    default: return {};
  }
}

Range ComputeRange(const DimNode& node) {
  switch (node.kind) {
    case kSymbol: return node.range;
    case kOperation: return OperationRange(node);
    case kIndex: {
      const int64_t extent = node.operands[0].range().high;
      return {0, extent == Range::kHighest ? extent : std::max<int64_t>(extent, 1) - 1};
    }
    case kBroadcast: {
      Range range = node.operands[0].range();
      for (Dim operand : node.operands) range = Hull(range, operand.range());
      return range;
    }
    case kPolynomial: break;
  }
  Range sum = {node.number, node.number};
  for (const Term& term : node.terms) {
    Range product = {term.coefficient, term.coefficient};
    for (Dim factor : term.factors) product = product * factor.range();
    sum = sum + product;
  }
  return sum;
}

std::vector<Dim> ComputeIndices(const DimNode& node) {
  if (node.kind == kIndex) return {Dim(&node)};
  std::vector<Dim> indices;
  auto add = [&](absl::Span<const Dim> parts) {
    for (Dim part : parts)
      indices.insert(indices.end(), part.indices().begin(), part.indices().end());
  };
  add(node.operands);
  for (const Term& term : OwnTerms(&node)) add(term.factors);
  std::ranges::sort(indices, {}, &Dim::id);
  indices.erase(std::ranges::unique(indices).begin(), indices.end());
  return indices;
}

const DimNode* Store(DimNode description) {
  static absl::NoDestructor<std::deque<DimNode>> nodes;
  DimNode& node = nodes->emplace_back(std::move(description));
  node.id = nodes->size();
  node.range = ComputeRange(node);
  node.indices = ComputeIndices(node);
  if (node.kind != kPolynomial) node.terms = {{1, {Dim(&node)}}};
  return &node;
}

Dim Intern(DimNode description) {
  static absl::NoDestructor<absl::flat_hash_set<const DimNode*, NodeHash, NodeEqual>> interned;
  if (auto found = interned->find(&description); found != interned->end()) return Dim(*found);
  return Dim(*interned->insert(Store(std::move(description))).first);
}

// Graded lexicographic order, under which polynomial division ends.
bool TermBefore(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, AtomBefore);
}

}  // namespace

bool AtomBefore(Dim a, Dim b) {
  auto key = [](Dim atom) {
    return std::tuple(atom.kind() != kIndex, atom.node()->number, atom.id());
  };
  return key(a) < key(b);
}

Dim MakeOperation(ShapeOpcode opcode, std::vector<Dim> operands) {
  return Intern({.kind = kOperation, .opcode = opcode, .operands = std::move(operands)});
}

Dim MakeBroadcast(std::vector<Dim> operands) {
  return Intern({.kind = kBroadcast, .operands = std::move(operands)});
}

std::optional<Dim> MakePolynomial(int64_t constant, std::vector<Term> terms) {
  std::ranges::sort(terms, TermBefore);
  std::vector<Term> gathered;
  for (Term& term : terms) {
    if (term.factors.empty() || (!gathered.empty() && gathered.back().factors == term.factors)) {
      int64_t& sum = term.factors.empty() ? constant : gathered.back().coefficient;
      if (__builtin_add_overflow(sum, term.coefficient, &sum)) return std::nullopt;
    } else {
      gathered.push_back(std::move(term));
    }
  }
  std::erase_if(gathered, [](const Term& term) { return term.coefficient == 0; });
  if (constant == 0 && gathered.size() == 1 && gathered[0].coefficient == 1 &&
      gathered[0].factors.size() == 1) {
    return gathered[0].factors[0];
  }
  return Intern({.number = constant, .terms = std::move(gathered)});
}

const DimNode* Dim::ConstantNode(int64_t value) {
  static std::array<const DimNode*, 64> small;
  if (value < 0 || value >= std::ssize(small)) return Intern({.number = value}).node();
  if (small[value] == nullptr) small[value] = Intern({.number = value}).node();
  return small[value];
}

Dim Dim::Symbol(std::string name, Range range) {
  return Dim(Store({.kind = kSymbol, .range = range, .name = std::move(name)}));
}

Dim Dim::Index(int number, Dim extent) {
  return extent == 1 ? Dim(0) : Intern({.kind = kIndex, .number = number, .operands = {extent}});
}

Dim Dim::FreshIndex(Dim extent) {
  static int next_number = 1 << 10;  // above any axis
  return Index(next_number++, extent);
}

Dim::Kind Dim::kind() const { return node_->kind; }
Range Dim::range() const { return node_->range; }
uint32_t Dim::id() const { return node_->id; }
int64_t Dim::constant_term() const { return kind() == kPolynomial ? node_->number : 0; }
absl::Span<const Term> Dim::terms() const { return node_->terms; }
const std::string& Dim::name() const { return node_->name; }
int Dim::index_number() const { return static_cast<int>(node_->number); }
Dim Dim::extent() const { return node_->operands[0]; }
ShapeOpcode Dim::opcode() const { return node_->opcode; }
absl::Span<const Dim> Dim::operands() const { return node_->operands; }
bool Dim::Is(ShapeOpcode opcode) const { return kind() == kOperation && node_->opcode == opcode; }
absl::Span<const Dim> Dim::indices() const { return node_->indices; }

std::optional<int64_t> Dim::constant() const {
  return node_->terms.empty() ? std::optional(node_->number) : std::nullopt;
}

bool Dim::DependsOn(Dim index) const {
  return std::ranges::find(node_->indices, index) != node_->indices.end();
}

Dim Term::dim() const { return MakePolynomial(0, {*this}).value_or(0); }

}  // namespace limber
