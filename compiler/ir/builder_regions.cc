// The nodes that have regions, and the types of what leaves those.

#include <algorithm>

#include "compiler/ir/builder.h"

namespace limber {
namespace {

// A loop's body is built again whenever a carried size turns out to vary. Past these, all sizes are
// taken to vary, so that nested loops do not take exponential time.
constexpr int kMaxHopefulRounds = 4;
constexpr size_t kMaxHopefulNesting = 5;

Type WithVaryingSizes(Type type) {
  std::ranges::fill(type.shape, kVaries);
  return type;
}

bool IsInner(Dim size, uint32_t first_inner_id) {
  return std::ranges::any_of(Symbols(size),
                             [&](Dim symbol) { return symbol.id() >= first_inner_id; });
}

// One branch's size serves both if the condition makes them equal, as after `n == 1 ? 1 : n`.
Type JoinBranches(Condition condition, const Type& a, const Type& b, uint32_t first_inner_id) {
  Type joined = JoinTypes(a, b, first_inner_id);
  if (!a.is_tensor() || !b.is_tensor()) return joined;
  for (int axis = 0; axis < joined.shape.rank(); ++axis) {
    const Dim size = Select(condition, a.shape[axis], b.shape[axis]);
    if ((size == a.shape[axis] || size == b.shape[axis]) && !IsInner(size, first_inner_id)) {
      joined.shape[axis] = size;
    }
  }
  return joined;
}

// Makes a loop's body append `element` to a sequence that it carries, and gives the empty one to
// start from.
Value Collect(Builder& op, Block& body, Dim trip, Value element, uint32_t first_inner_id) {
  Type type = JoinTypes(element.type(), element.type(), first_inner_id);
  Expect(!type.is_sequence && !type.is_optional, "expected a tensor from each trip, got ", type);
  type.is_sequence = true;
  {
    const Builder::RegionScope scope(op, body);
    const Value collected = body.parameters.emplace_back(type);
    body.results.push_back(
        op.Add(primitive::SequenceInsert{trip}, {collected, element}, {type}).result());
  }
  return op.Add(primitive::NewSequence{}, {}, {type}).result();
}

}  // namespace

Type JoinTypes(const Type& a, const Type& b, uint32_t first_inner_id) {
  using enum Type::Rank;
  Expect(a.dtype == b.dtype && a.is_sequence == b.is_sequence, "expected values of one type, got ",
         a, " and ", b);
  Type joined = a.rank == kVacuous ? b : a;
  const Type& other = b.rank == kVacuous ? joined : b;
  if (other.rank != joined.rank || other.shape.rank() != joined.shape.rank()) {
    joined.rank = Type::Rank::kVaries;
    joined.shape.clear();
  }
  for (int axis = 0; axis < joined.shape.rank(); ++axis) {
    Dim& size = joined.shape[axis];
    if (size != other.shape[axis] || IsInner(size, first_inner_id)) size = limber::kVaries;
  }
  joined.is_optional = a.is_optional || b.is_optional;
  return joined;
}

Type WithFreshSymbols(Type type) {
  for (Dim& size : type.shape) {
    if (size == kVaries && type.is_tensor()) size = Dim::Symbol("d");
  }
  return type;
}

Builder::RegionScope::RegionScope(Builder& builder, Block& region, bool conditional)
    : builder_(builder) {
  Expect(builder.scopes_.size() <= kMaxNesting, "control flow is nested more than ", kMaxNesting,
         " deep");
  builder.scopes_.push_back(
      {&region, region.nodes.end(), conditional || builder.scopes_.back().conditional});
}

Values Builder::AddIf(Condition condition, Block if_true, Block if_false, uint32_t first_inner_id) {
  Expect(if_true.results.size() == if_false.results.size(),
         "expected branches with as many results, got ", if_true.results.size(), " and ",
         if_false.results.size());
  std::vector<Type> types;
  for (size_t i = 0; i < if_true.results.size(); ++i) {
    types.push_back(WithFreshSymbols(JoinBranches(condition, if_true.results[i].type(),
                                                  if_false.results[i].type(), first_inner_id)));
  }
  Node& node = Add(primitive::If{condition}, {}, types);
  node.regions.push_back(std::move(if_true));
  node.regions.push_back(std::move(if_false));
  return node.results;
}

Values Builder::If(Condition condition, absl::FunctionRef<Values()> if_true,
                   absl::FunctionRef<Values()> if_false) {
  if (condition.proved()) return if_true();
  if (condition.refuted()) return if_false();
  const uint32_t first_inner_id = NextSymbolId();
  const Origin origin = origin_;
  auto build = [&](absl::FunctionRef<Values()> branch) {
    Block block;
    const RegionScope scope(*this, block);
    block.results = branch();
    origin_ = origin;
    return block;
  };
  Block first = build(if_true);
  return AddIf(condition, std::move(first), build(if_false), first_inner_id);
}

Values Builder::Loop(Dim trips, const Values& initial,
                     absl::FunctionRef<LoopStep(Dim, const Values&)> body) {
  const uint32_t first_inner_id = NextSymbolId();
  const Origin origin = origin_;
  std::vector<Type> types;
  for (Value value : initial) types.push_back(value.type());

  const size_t nesting = std::ranges::count_if(
      scopes_, [](const Scope& scope) { return !scope.block->parameters.empty(); });
  for (int round = 0;; ++round) {
    if (round >= kMaxHopefulRounds || nesting > kMaxHopefulNesting) {
      std::ranges::transform(types, types.begin(), WithVaryingSizes);
    }
    Block block;
    for (const Type& type : types) block.parameters.emplace_back(WithFreshSymbols(type));
    const Dim trip = Dim::Symbol("trip");
    LoopStep step = [&] {
      const RegionScope scope(*this, block);
      return body(trip, block.parameters);
    }();
    origin_ = origin;
    Expect(step.carried.size() >= initial.size(), "expected the body to give ", initial.size(),
           " carried values, got ", step.carried.size());

    const std::vector<Type> assumed = types;
    for (size_t i = 0; i < types.size(); ++i) {
      types[i] = JoinTypes(types[i], step.carried[i].type(), first_inner_id);
    }
    if (types != assumed) continue;

    std::ranges::transform(types, types.begin(), WithFreshSymbols);
    Values operands = initial;
    block.results.assign(step.carried.begin(), step.carried.begin() + std::ssize(initial));
    for (size_t i = initial.size(); i < step.carried.size(); ++i) {
      operands.push_back(Collect(*this, block, trip, step.carried[i], first_inner_id));
      types.push_back(operands.back().type());
    }
    Node& node = Add(primitive::Loop{trips, trip, step.proceed}, std::move(operands), types);
    node.regions.push_back(std::move(block));
    return node.results;
  }
}

Values Builder::Composite(composite::Operation operation, absl::FunctionRef<Values()> definition) {
  const uint32_t first_inner_id = NextSymbolId();
  Block block;
  {
    const RegionScope scope(*this, block, /*conditional=*/false);
    block.results = definition();
  }
  std::vector<Type> types;
  for (Value result : block.results) {
    types.push_back(result.type());
    Expect(JoinTypes(result.type(), result.type(), first_inner_id) == result.type(),
           "the shape of a result must follow from the operands");
  }
  Node& node = Add(primitive::Composite{std::move(operation)}, {}, types);
  node.regions.push_back(std::move(block));
  return node.results;
}

}  // namespace limber
