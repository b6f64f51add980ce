#include "compiler/ir/graph.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

using primitive::Call;

// Enough to tell which layer a kernel belongs to, while a long fused chain stays linear.
constexpr size_t kMaxOrigins = 24;

void CollectUses(Node& node, absl::flat_hash_set<Value>& excluded, Values& uses) {
  excluded.insert(node.results.begin(), node.results.end());
  auto use = [&](Value value) {
    if (excluded.insert(value).second) uses.push_back(value);
  };
  ForEachDirectUse(node, use);
  ForEachExpr(node, [&](Expr expr) {
    for (Expr load : Loads(expr)) use(load.tensor());
  });
  for (Block& region : node.regions) {
    excluded.insert(region.parameters.begin(), region.parameters.end());
    for (Node& inner : region.nodes) CollectUses(inner, excluded, uses);
    std::ranges::for_each(region.results, use);
  }
}

}  // namespace

Block::Block() = default;
Block::Block(Block&&) noexcept = default;
Block& Block::operator=(Block&&) noexcept = default;
Block::~Block() = default;

void Node::AddOrigins(const Node& other) {
  for (Origin origin : other.origins) {
    if (origins.size() < kMaxOrigins && std::ranges::count(origins, origin) == 0) {
      origins.push_back(origin);
    }
  }
}

std::vector<Graph*> Versions(Graph& graph) {
  if (graph.general == nullptr) return {&graph};
  return {&graph, graph.general.get()};
}

const Expr* ElementOf(Value value) {
  const Node* node = value.producer();
  const auto* generate = node == nullptr ? nullptr : node->As<primitive::Generate>();
  return generate == nullptr ? nullptr : &generate->element;
}

std::optional<Scalar> UniformElement(Value value) {
  if (const Expr* element = ElementOf(value))
    return IsView(*element) ? UniformElement(element->tensor()) : element->constant();
  const absl::Span<const std::byte> bytes = value.bytes();
  const size_t size = ByteSize(value.dtype());
  if (bytes.empty() || bytes.subspan(size) != bytes.first(bytes.size() - size)) return std::nullopt;
  return Scalar::Read(value.dtype(), bytes.data());
}

Expr Inline(Expr load) {
  return ElementAt(*ElementOf(load.tensor()), load.tensor().shape(), IndexOf(load));
}

Expr ScoreOf(const composite::Attention& attention) {
  const Expr product = attention.products[LoopIndex(attention.scores.shape())];
  return Replace(*ElementOf(attention.scores), product, TileElement());
}

bool IsView(Expr element) {
  return element.op() == Op::kLoad &&
         std::ranges::all_of(element.operands(), [](Expr at) { return at.size().has_value(); });
}

void ForEachExpr(Node& node, absl::FunctionRef<void(Expr&)> visit) {
  if (auto* generate = node.As<primitive::Generate>()) {
    visit(generate->element);
  } else if (auto* update = node.As<primitive::Update>()) {
    visit(update->guard);
    std::ranges::for_each(update->position, visit);
    visit(update->element);
  } else if (auto* call = node.As<Call>()) {
    for (Call::Argument& argument : call->arguments) {
      if (auto* hook = std::get_if<Call::Hook>(&argument.value)) visit(hook->element);
    }
  }
}

void ForEachDirectUse(Node& node, absl::FunctionRef<void(Value&)> visit) {
  std::ranges::for_each(node.operands, visit);
  auto use = [&](Value& value) {
    if (value && value.producer() != &node) visit(value);
  };
  if (auto* call = node.As<Call>()) {
    for (Call::Argument& argument : call->arguments) {
      std::visit(Overloaded{use, [&](Call::Matrices& matrices) { use(matrices.buffer); },
                            [](const auto&) {}},
                 argument.value);
    }
  } else if (auto* composite = node.As<primitive::Composite>()) {
    const Overloaded on_field = {[&](std::string_view, Value& value) { use(value); },
                                 []<typename Other>(std::string_view, const Other&)
                                   requires(!std::is_aggregate_v<Other>)
                                 {}};
    std::visit([&](auto& operation) { ForEachField(operation, on_field); }, composite->operation);
  }
}

Values Uses(const Node& node) {
  absl::flat_hash_set<Value> excluded;
  Values uses;
  CollectUses(const_cast<Node&>(node), excluded, uses);
  return uses;
}

void ForEachNode(Block& block, absl::FunctionRef<void(Node&)> visit) {
  for (Node& node : block.nodes) {
    visit(node);
    for (Block& region : node.regions) ForEachNode(region, visit);
  }
}

void ForEachBlock(Block& block, absl::FunctionRef<void(Block&)> visit) {
  for (Node& node : block.nodes) {
    for (Block& region : node.regions) ForEachBlock(region, visit);
  }
  visit(block);
}

}  // namespace limber
