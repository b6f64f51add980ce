#include "compiler/emit/memory_plan.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "kernels/abi.h"

namespace limber {
namespace {

// Only to guess which tensors are of a size. A wrong guess wastes memory and does no other harm.
constexpr int64_t kTypicalSize = 100;

// A small tensor does not take a free slot that is this many times its size.
constexpr double kMaxWaste = 8;

// Where all sizes are unrelated, comparing each tensor with all the others would be quadratic.
constexpr ptrdiff_t kMaxComparedTenants = 16;

Dim ExactBytes(Value tensor) { return tensor.count() * ByteSize(tensor.dtype()); }

double TypicalBytes(Value tensor) {
  const std::optional<int64_t> bytes =
      Evaluate(ExactBytes(tensor), [](Dim) { return kTypicalSize; });
  return std::max<double>(abi::kAlignment, static_cast<double>(bytes.value_or(Range::kHighest)));
}

Dim AlignedBytes(Value tensor) {
  if (DivideExactly(ExactBytes(tensor), abi::kAlignment)) return BytesOf(tensor);
  return MultiplySaturating(AddSaturating(BytesOf(tensor), abi::kAlignment - 1) / abi::kAlignment,
                            abi::kAlignment);
}

struct Slot {
  void Admit(Value tensor) {
    tenants.push_back(tensor);
    typical_bytes = std::max(typical_bytes, TypicalBytes(tensor));
    auto fits_in = [](Value a, Value b) { return (ExactBytes(a) <= ExactBytes(b)).proved(); };
    const auto recent = std::ranges::subrange(
        largest.end() - std::min(std::ssize(largest), kMaxComparedTenants), largest.end());
    if (std::ranges::any_of(recent, [&](Value other) { return fits_in(tensor, other); })) return;
    auto is_smaller = [&](Value other) { return fits_in(other, tensor); };
    largest.erase(std::ranges::remove_if(recent, is_smaller).begin(), largest.end());
    largest.push_back(tensor);
  }

  Values tenants;
  Values largest;  // those that are not provably smaller than another
  double typical_bytes = 0;
};

// The nearest in size; of equals, the one freed last, which is likeliest to be in cache.
auto BestFit(const std::vector<Slot>& slots, std::vector<size_t>& free, double bytes) {
  auto misfit = [&](size_t slot) {
    const double ratio = slots[slot].typical_bytes / bytes;
    return ratio > kMaxWaste ? INFINITY : std::abs(std::log(ratio));
  };
  const auto best = std::ranges::min_element(free.rbegin(), free.rend(), {}, misfit);
  return best == free.rend() || std::isinf(misfit(*best)) ? free.end() : std::prev(best.base());
}

std::vector<Slot> AssignSlots(const std::vector<Tenancy>& tenancies) {
  std::vector<Slot> slots;
  std::vector<size_t> free;
  std::multimap<size_t, size_t> busy_until;
  for (const Tenancy& tenancy : tenancies) {
    while (!busy_until.empty() && busy_until.begin()->first < tenancy.first) {
      free.push_back(busy_until.extract(busy_until.begin()).mapped());
    }
    size_t slot = slots.size();
    if (const auto best = BestFit(slots, free, TypicalBytes(tenancy.tensor)); best != free.end()) {
      slot = *best;
      free.erase(best);
    } else {
      slots.emplace_back();
    }
    slots[slot].Admit(tenancy.tensor);
    busy_until.emplace(tenancy.last, slot);
  }
  return slots;
}

}  // namespace

Dim BytesOf(Value tensor) {
  Dim fixed = ByteSize(tensor.dtype());
  Dim varying = 1;
  for (Dim size : tensor.shape()) {
    Dim& product = size.constant() ? fixed : varying;
    product = MultiplySaturating(product, size);
  }
  return MultiplySaturating(varying, fixed);
}

MemoryPlan PlanMemory(const std::vector<Tenancy>& tenancies) {
  MemoryPlan plan;
  Dim readable = 0;
  for (const Slot& slot : AssignSlots(tenancies)) {
    for (Value tensor : slot.tenants) plan.offsets[tensor] = plan.bytes;
    Dim bytes = 0;
    Dim exact = 0;
    for (Value tensor : slot.largest) {
      bytes = Max(bytes, AlignedBytes(tensor));
      exact = Max(exact, ExactBytes(tensor));
    }
    plan.bytes = AddSaturating(plan.bytes, bytes);
    readable += exact;
  }
  plan.formula = ToString(readable);
  return plan;
}

}  // namespace limber
