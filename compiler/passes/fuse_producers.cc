// Works backwards, so that by the time a producer is considered, its consumers have become as few
// kernels as they will be. That is how a norm's mean, variance and result end up in one.

#include <algorithm>

#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// A row-wise kernel may compute this much again in each of a few passes over the row.
constexpr int kMaxRepeatedCost = 20;
constexpr size_t kMaxPasses = 3;
// Past this, a kernel spills registers and is slow to compile.
constexpr int kMaxKernelWeight = 200;

// Too few to share among threads.
constexpr int64_t kFewRows = 16;
// Too few to fill a vector.
constexpr int64_t kFewColumns = 8;

// Whether it is the first stage of a reduction to one number, which only one thread could do.
bool IsSharedStage(const Node& producer, const Node& consumer) {
  return ElementOf(producer.result())->Contains(Op::kReduce) && consumer.result().count() == 1 &&
         !(producer.result().count() < kFewRows).proved();
}

// Whether the consumer would walk across the rows of a producer that branches or reduces. Such
// loads cannot be tiled, so the producer is better computed in its own order and transposed
// afterwards.
bool WouldGather(const Node& producer, const Node& consumer) {
  const Expr element = *ElementOf(producer.result());
  if (!consumer.As<primitive::Generate>() || !element.Contains(Op::kLoad) ||
      (!element.Contains(Op::kIf) && !element.Contains(Op::kReduce)) ||
      consumer.result().rank() < 2 || producer.result().rank() < 2)
    return false;
  auto is_short = [](Dim size) { return (size < kFewColumns).proved(); };
  const Dim innermost = LoopVariables(consumer.result().shape())[-1];
  if (is_short(consumer.result().dim(-1)) || is_short(producer.result().dim(-1))) return false;
  const Expr reader = *ElementOf(consumer.result());
  return !reader.Contains(Op::kReduce) && std::ranges::any_of(Loads(reader), [&](Expr load) {
    const Expr column = load.tensor() == producer.result() ? IndexOf(load)[-1] : Expr(0);
    return load.DependsOn(innermost) && !column.indices().empty() && !column.DependsOn(innermost);
  });
}

int Weight(Expr element) { return Cost(element) + 4 * static_cast<int>(Loads(element).size()); }

// The loops around a part of a kernel. Code generation hoists the part out of those from `fixed`
// on, as far as it does not depend on them.
struct Surroundings {
  Shape loops;
  int fixed = 0;

  Shape LoopsThatEvaluate(Expr part) const {
    Shape remaining = loops;
    while (remaining.rank() > fixed && !part.DependsOn(remaining[-1])) remaining.pop_back();
    return remaining;
  }
};

// Decides whether inlining `producer` would leave each of its elements computed about once per
// load.
class RepeatCheck {
 public:
  RepeatCheck(const Node& producer, bool rereads_freely)
      : tensor_(producer.result()),
        element_(*ElementOf(tensor_)),
        rereads_freely_(rereads_freely) {}

  void Visit(Expr part, const Surroundings& around) {
    if (!part.Contains(Op::kLoad) || !visited_.emplace(part, around.loops, around.fixed).second)
      return;
    const Shape loops = around.LoopsThatEvaluate(part);
    if (part.op() == Op::kLoad && part.tensor() == tensor_) {
      loads_.insert(part);
      repeats_ |= Repeats(part, loops);
    }
    const Surroundings unchanged = {loops, around.fixed};
    if (part.op() == Op::kReduce)
      return Visit(part.operand(0), {loops.Then({part.variable()}), loops.rank()});
    for (const Expr& operand : part.operands()) {
      const bool is_lazy = part.op() == Op::kIf && &operand != part.operands().data();
      Visit(operand, is_lazy ? Surroundings{loops, loops.rank()} : unchanged);
    }
  }

  bool Passes() const {
    if (repeats_ || loads_.empty()) return !repeats_;
    return loads_.size() == 1 || (loads_.size() <= kMaxPasses && IsWorthRepeating());
  }

 private:
  bool Repeats(Expr load, const Shape& loops) const {
    if (IsView(element_)) return false;
    Dim trips = 1;
    for (Dim variable : loops) {
      if (!load.DependsOn(variable)) return true;
      trips *= variable.extent();
    }
    // Bad data is an error even where the consumer has no use for it.
    if (element_.Contains(Op::kFault) && trips != tensor_.count()) return true;
    const bool reduces = element_.Contains(Op::kReduce);
    auto steps_evenly = [&](Expr index) {
      if (index.indices().size() != 1) return index.indices().empty();
      const std::optional<Dim> slope =
          index.size() ? Slope(*index.size(), index.indices()[0]) : std::nullopt;
      return slope && (slope->constant() || !reduces);
    };
    if (std::ranges::all_of(load.operands(), steps_evenly)) return false;
    return !(trips <= tensor_.count()).proved();
  }

  // Reading two full tensors again costs more than reading their stored sum.
  bool IsWorthRepeating() const {
    const size_t axes = element_.indices().size();
    const auto full_loads = std::ranges::count_if(
        Loads(element_), [&](Expr load) { return load.indices().size() == axes; });
    return !element_.Contains(Op::kReduce) && Cost(element_) <= kMaxRepeatedCost &&
           (rereads_freely_ || full_loads <= 1);
  }

  Value tensor_;
  Expr element_;
  bool rereads_freely_;
  absl::flat_hash_set<std::tuple<Expr, std::vector<Dim>, int>> visited_;
  absl::flat_hash_set<Expr> loads_;
  bool repeats_ = false;
};

Surroundings LoopsOver(const Shape& domain, bool hoists) {
  Shape loops = LoopVariables(domain);
  std::erase(loops, Dim(0));
  return {loops, hoists ? 0 : loops.rank()};
}

bool RepeatsLittle(RepeatCheck check, Node& consumer) {
  if (const auto* call = consumer.As<primitive::Call>()) {
    for (const primitive::Call::Argument& argument : call->arguments) {
      if (const auto* hook = std::get_if<primitive::Call::Hook>(&argument.value))
        check.Visit(hook->element, LoopsOver(hook->domain, /*hoists=*/false));
    }
    return check.Passes();
  }
  const auto* update = consumer.As<primitive::Update>();
  const Surroundings around = update != nullptr
                                  ? LoopsOver(update->domain, /*hoists=*/false)
                                  : LoopsOver(consumer.result().shape(), /*hoists=*/true);
  ForEachExpr(consumer, [&](Expr expr) { check.Visit(expr, around); });
  return check.Passes();
}

class Fuser {
 public:
  Fuser(Block& block, std::optional<Admits> admits) : block_(block), admits_(admits) {
    for (Value result : block.results) consumers_[result] = nullptr;
  }

  void Run() {
    for (auto node = block_.nodes.end(); node != block_.nodes.begin();) {
      --node;
      positions_[&*node] = --position_;
      if (Node* consumer = ChooseConsumer(*node)) {
        Fuse(*node, *consumer);
        positions_.erase(&*node);
        node = block_.nodes.erase(node);
      } else {
        Keep(*node);
      }
    }
  }

 private:
  void NoteConsumer(Value value, Node* consumer) {
    if (const auto [entry, is_new] = consumers_.try_emplace(value, consumer);
        entry->second != consumer)
      entry->second = nullptr;
  }

  void Keep(Node& node) {
    const bool is_kernel = node.As<primitive::Generate>() || node.As<primitive::Update>() ||
                           (admits_ && node.As<primitive::Call>());
    for (Value used : Uses(node)) NoteConsumer(used, is_kernel ? &node : nullptr);
    ForEachDirectUse(node, [&](Value used) { NoteConsumer(used, nullptr); });
    ForEachExpr(node, [&](Expr expr) { weights_[&node] += Weight(expr); });

    auto note_update = [&](Node& inner) {
      if (inner.As<primitive::Update>()) next_updates_[inner.operands[0]] = position_;
    };
    note_update(node);
    for (Block& region : node.regions) ForEachNode(region, note_update);
  }

  // Whether it is bytes that wait for a later routine, which is cheaper than what they come from.
  bool WaitsAsBytes(const Node& producer, const Node& consumer) const {
    if (!IsByte(producer.result().dtype())) return false;
    return std::ranges::any_of(Uses(consumer), [&](Value used) {
      const Node* source = used.producer();
      return positions_.contains(source) && source->As<primitive::Call>();
    });
  }

  Node* ChooseConsumer(const Node& producer) {
    const auto* generate = producer.As<primitive::Generate>();
    const auto found = generate == nullptr ? consumers_.end() : consumers_.find(producer.result());
    Node* const consumer = found == consumers_.end() ? nullptr : found->second;
    if (consumer == nullptr || weights_[consumer] + Weight(generate->element) > kMaxKernelWeight)
      return nullptr;
    if (admits_ && !(*admits_)(producer, *consumer)) return nullptr;
    if (IsSharedStage(producer, *consumer) || WaitsAsBytes(producer, *consumer) ||
        WouldGather(producer, *consumer))
      return nullptr;
    // A read must not move past an update of its tensor, which could then not be in place.
    for (Value used : Uses(producer)) {
      const auto update = next_updates_.find(used);
      if (update != next_updates_.end() && update->second <= positions_[consumer]) return nullptr;
    }
    return RepeatsLittle({producer, admits_.has_value()}, *consumer) ? consumer : nullptr;
  }

  void Fuse(const Node& producer, Node& consumer) {
    int& weight = weights_[&consumer] = 0;
    ForEachExpr(consumer, [&](Expr& expr) {
      expr = Rewrite(expr, [&](Expr part) {
        return part.op() == Op::kLoad && part.tensor() == producer.result() ? Inline(part) : part;
      });
      weight += Weight(expr);
    });
    consumer.AddOrigins(producer);
    for (Value used : Uses(producer)) NoteConsumer(used, &consumer);
  }

  Block& block_;
  std::optional<Admits> admits_;
  int position_ = 0;
  // The one kernel that reads a value, or null if others need it too.
  absl::flat_hash_map<Value, Node*> consumers_;
  absl::flat_hash_map<const Node*, int> positions_;
  absl::flat_hash_map<const Node*, int> weights_;
  absl::flat_hash_map<Value, int> next_updates_;
};

}  // namespace

void FuseProducers(Graph& graph) {
  ForEachBlock(graph.body, [](Block& block) { Fuser(block, std::nullopt).Run(); });
}

void FuseProducersWhere(Graph& graph, Admits admits) {
  ForEachBlock(graph.body, [&](Block& block) { Fuser(block, admits).Run(); });
}

}  // namespace limber
