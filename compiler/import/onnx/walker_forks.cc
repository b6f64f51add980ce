// How the walk splits on a condition that only the run knows, and comes together again.

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "compiler/import/onnx/limits.h"
#include "compiler/import/onnx/walker.h"
#include "compiler/ops/creation.h"

namespace limber::onnx_import {
namespace {

// The position after the step, or after the whole If that it starts.
size_t EndOf(const Subgraph& graph, size_t position) {
  const Step& step = graph.steps[position];
  if (step.kind != Step::Kind::kBranch) return position + 1;
  const size_t jump = position + step.skip;
  return jump + 1 + graph.steps[jump].skip;
}

bool DifferInRank(const Type& a, const Type& b) {
  return a.rank == Type::Rank::kKnown && b.rank == Type::Rank::kKnown &&
         a.shape.rank() != b.shape.rank();
}

// Such a list is likely a shape, whose length is the rank of something to come.
bool AreListsOfDifferentLength(Value a, Value b) {
  auto is_list = [](Value x) {
    return x.type().is_tensor() && x.dtype() == DType::kInt64 && x.rank() == 1 &&
           x.dim(0).constant().value_or(kMaxRank + 1) <= kMaxRank;
  };
  return is_list(a) && is_list(b) && a.dim(0) != b.dim(0);
}

// The elements of a small tensor of sizes, if they are formulas that mean something outside the If.
std::optional<Shape> OuterSizes(Value x, uint32_t first_inner_id) {
  if (!x.is_tracked() || x.count().constant() > kMaxRank) return std::nullopt;
  Shape sizes;
  for (int64_t i = 0; i < x.count().constant(); ++i) {
    const std::optional<Expr> element = x.known_element(i);
    const std::optional<Dim> size = element ? element->size() : std::nullopt;
    auto is_inner = [&](Dim symbol) { return symbol.id() >= first_inner_id; };
    if (!size || std::ranges::any_of(Symbols(*size), is_inner)) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

// The choice between two values, if it can be had without hiding what is known of them in an If.
Value ChooseOutside(Builder& op, Condition condition, Value a, Value b, uint32_t first_inner_id) {
  if (a == b) return a;
  if (a.type() != b.type()) return {};
  if (a.is_constant() && b.is_constant() && a.bytes() == b.bytes()) return a;
  std::optional<Shape> sizes = OuterSizes(a, first_inner_id);
  const std::optional<Shape> others = OuterSizes(b, first_inner_id);
  if (!sizes || !others) return {};
  for (int i = 0; i < sizes->rank(); ++i)
    (*sizes)[i] = Select(condition, (*sizes)[i], (*others)[i]);
  return FromSizes(op, *sizes, a.shape(), a.dtype());
}

// A version that has come to a check which cannot pass goes no further.
void ThrowIfDoomed(NodePosition first, NodePosition end) {
  for (auto node = first; node != end; ++node) {
    const auto* require = node->As<primitive::Require>();
    if (require != nullptr && require->condition.refuted()) {
      throw NodeError(absl::StrCat(node->origins[0].text(), ": ", ToString(require->message)),
                      NodeError::Cause::kRanks);
    }
  }
}

}  // namespace

size_t Walker::Fork(const Subgraph& graph, size_t position, Condition condition) {
  const Origin origin = op_.origin();
  const uint32_t first_inner_id = Builder::NextSymbolId();
  const size_t end = EndOf(graph, position);
  Version if_true{assumed_, position};
  Version if_false{assumed_, position};
  if_true.assumed.push_back(condition);
  if_false.assumed.push_back(!condition);

  while (if_true.position < end || if_true.position != if_false.position ||
         !MayMeet(if_true, if_false)) {
    Version& behind = if_true.position <= if_false.position ? if_true : if_false;
    const size_t ahead = std::max(if_true.position, if_false.position);
    const bool is_shared = behind.position >= end;
    try {
      Advance(graph, behind, is_shared ? std::max(ahead, behind.position + 1) : end,
              is_shared ? 2 * versions_ : versions_);
    } catch (const NodeError& error) {
      // Exporters guard code that suits only some ranks with an If on a size, so the failure is the
      // run's, should it come this way. The other way is then the only one, and needs no If.
      using enum NodeError::Cause;
      if (error.cause == kHard || (error.cause == kOther && !is_shared)) throw;
      const Condition other = &behind == &if_true ? !condition : condition;
      op_.set_origin(origin);
      op_.Require(other, "these inputs lead to ", error.what());
      assumed_.push_back(other);
      return position;
    }
  }
  op_.set_origin(origin);
  Meet(condition, if_true, if_false, first_inner_id);
  return if_true.position;
}

void Walker::Advance(const Subgraph& graph, Version& version, size_t until, int versions) {
  Insist(versions <= kMaxVersions, "the ranks of values depend on the run in more than ",
         kMaxVersions, " ways; fix the sizes that decide them with --shape");
  const Builder::RegionScope scope(op_, version.block);
  const size_t first_defined = defined_.size();
  auto swap_in = [&] {
    std::swap(assumed_, version.assumed);
    std::swap(versions_, versions);
  };
  swap_in();
  const absl::Cleanup leave = [&] {
    swap_in();
    defined_.resize(first_defined);
  };
  for (const auto& [slot, value] : version.live) values_[slot] = value;

  std::list<Node>& nodes = version.block.nodes;
  while (version.position < until) {
    const size_t known = nodes.size();
    version.position = Run(graph, version.position);
    ThrowIfDoomed(std::prev(nodes.end(), static_cast<int64_t>(nodes.size() - known)), nodes.end());
  }
  for (Slot slot : absl::MakeSpan(defined_).subspan(first_defined)) {
    version.live[slot] = values_[slot];
  }
  std::erase_if(version.live, [&](const auto& entry) {
    return !entry.second || !plan_.slots[entry.first].IsLiveAt(version.position);
  });
}

bool Walker::MayMeet(const Version& a, const Version& b) const {
  return std::ranges::none_of(a.live, [&](const auto& entry) {
    const auto& [slot, value] = entry;
    const auto other = b.live.find(slot);
    // A value that is only returned may keep a rank that varies.
    if (other == b.live.end() || plan_.slots[slot].read_until <= a.position) return false;
    return DifferInRank(value.type(), other->second.type()) ||
           (2 * versions_ <= kMaxVersions && AreListsOfDifferentLength(value, other->second));
  });
}

void Walker::Meet(Condition condition, Version& if_true, Version& if_false,
                  uint32_t first_inner_id) {
  Slots results;
  for (const auto& [slot, value] : if_true.live) {
    const auto other = if_false.live.find(slot);
    if (other == if_false.live.end()) continue;
    defined_.push_back(slot);
    values_[slot] = ChooseOutside(op_, condition, value, other->second, first_inner_id);
    if (values_[slot]) continue;
    results.push_back(slot);
    if_true.block.results.push_back(value);
    if_false.block.results.push_back(other->second);
  }
  const Values joined =
      op_.AddIf(condition, std::move(if_true.block), std::move(if_false.block), first_inner_id);
  for (size_t i = 0; i < results.size(); ++i) values_[results[i]] = joined[i];
}

}  // namespace limber::onnx_import
