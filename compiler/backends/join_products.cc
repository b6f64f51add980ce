#include "compiler/backends/join_products.h"

#include <algorithm>

#include "compiler/backends/merge_calls.h"
#include "compiler/backends/siblings.h"
#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

using primitive::Call;

// The argument that counts a call's products, which follow it. See kernels/cpu/routines.h.
auto CountOfProducts(auto& call) {
  return std::ranges::find(call.arguments, "products", &Call::Argument::name);
}

bool AreEqual(const Call::Argument& a, const Call::Argument& b) {
  if (const auto* size = std::get_if<Dim>(&a.value)) return *size == std::get<Dim>(b.value);
  if (const auto* hook = std::get_if<Call::Hook>(&a.value)) {
    const auto& other = std::get<Call::Hook>(b.value);
    return hook->domain == other.domain && hook->element == other.element;
  }
  const auto& x = std::get<Call::Matrices>(a.value);
  const auto& y = std::get<Call::Matrices>(b.value);
  return x.buffer == y.buffer && x.offset == y.offset && x.row_stride == y.row_stride;
}

bool ShareLeftFactor(const Call& a, const Call& b) {
  return a.routine == b.routine &&
         std::equal(a.arguments.begin(), CountOfProducts(a), b.arguments.begin(), AreEqual);
}

std::vector<Call::Hook> EpiloguesOf(const Call& call) {
  std::vector<Call::Hook> hooks;
  for (const Call::Argument& argument : call.arguments) {
    const auto* hook = std::get_if<Call::Hook>(&argument.value);
    if (hook != nullptr && hook->target) hooks.push_back(*hook);
  }
  return hooks;
}

// Whether `later` reads the results of `earlier` only where the same thread has just stored them.
bool ReadsOnlyItsOwnPlace(const Call& later, const Call& earlier) {
  const Call::Hook own = EpiloguesOf(later)[0];
  const Expr place = Flatten(LoopIndex(own.domain), own.domain);
  for (const Call::Hook& other : EpiloguesOf(earlier)) {
    for (Expr load : Loads(own.element)) {
      if (load.tensor() == other.target &&
          (other.domain != own.domain || Flatten(IndexOf(load), other.target.shape()) != place))
        return false;
    }
  }
  return true;
}

bool Join(Node& first, Node& next) {
  Call& call = *first.As<Call>();
  const Call& added = *next.As<Call>();
  bool multiplies_a_result = false;
  ForEachDirectUse(next, [&](Value used) { multiplies_a_result |= used.producer() == &first; });
  if (first.results.size() == kMostSiblings || multiplies_a_result ||
      !ShareLeftFactor(call, added) || !ReadsOnlyItsOwnPlace(added, call))
    return false;
  std::get<Dim>(CountOfProducts(call)->value) += 1;
  call.arguments.insert(call.arguments.end(), std::next(CountOfProducts(added)),
                        added.arguments.end());
  return true;
}

bool HasProducts(const Call& call) { return CountOfProducts(call) != call.arguments.end(); }

}  // namespace

void JoinProducts(Graph& graph) {
  ForEachBlock(graph.body, [](Block& block) { MergeCalls(block, HasProducts, Join); });
}

}  // namespace limber
