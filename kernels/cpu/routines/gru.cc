#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/recurrent.h"
#include "kernels/cpu/routines/exponential.h"
#include "kernels/cpu/routines/recurrence.h"

namespace limber::cpu {
namespace {

enum Gate { kUpdate, kReset, kHidden };

LIMBER_INLINE Vector Blend(const Units& units, Vector update, Vector candidate) {
  return MulAdd(update, units.Read(units.previous_hidden), (Splat(1) - update) * candidate);
}

struct ResetAfterProduct {
  static constexpr int kGates = 3;
  static constexpr int kPhases = 1;
  static Range Gates(int /*phase*/) { return {0, kGates}; }

  LIMBER_INLINE Vector Advance(const Units& units) const {
    Vector product = units.Product(kHidden);
    if (bias != nullptr) product = product + LoadFirst(bias + units.column, units.count);
    return Blend(units, Sigmoid(units.Sum(kUpdate)),
                 Tanh(MulAdd(Sigmoid(units.Sum(kReset)), product, units.Input(kHidden))));
  }

  const float* bias;
};

// The hidden gate's product needs every unit's reset gate first.
struct ResetBeforeProduct {
  static constexpr int kGates = 3;
  static constexpr int kPhases = 2;
  static Range Gates(int phase) { return phase == 0 ? Range{kUpdate, 2} : Range{kHidden, 1}; }

  LIMBER_INLINE void Prepare(const Units& units) const {
    units.Write(Sigmoid(units.Sum(kUpdate)), updates);
    units.Write(Sigmoid(units.Sum(kReset)) * units.Read(units.previous_hidden), reset_hidden);
  }

  const float* left_operand() const { return reset_hidden; }

  LIMBER_INLINE Vector Advance(const Units& units) const {
    return Blend(units, units.Read(updates), Tanh(units.Sum(kHidden)));
  }

  float* updates;
  float* reset_hidden;
};

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const RecurrentArguments* arguments) {
  const RecurrentArguments& a = *arguments;
  if (a.linear_before_reset != 0)
    return Recurrence(launch, a, ResetAfterProduct{a.reset_bias}).Run();
  const int64_t size = a.batch * a.hidden;
  Recurrence(launch, a, ResetBeforeProduct{a.workspace + size, a.workspace + 2 * size}).Run();
}

}  // namespace limber::cpu
