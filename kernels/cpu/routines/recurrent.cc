#include "kernels/cpu/recurrent.h"

#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/routines/exponential.h"
#include "kernels/cpu/routines/recurrence.h"

namespace limber::cpu {
namespace {

struct Lstm {
  enum Gate { kInput, kOutput, kForget, kCell };
  static constexpr int kGates = 4;
  static constexpr int kPhases = 1;
  static Range Gates(int /*phase*/) { return {0, kGates}; }

  LIMBER_INLINE Vector Advance(const Units& units) const {
    const Vector cell = MulAdd(Sigmoid(units.Sum(kForget)), units.Read(cells),
                               Sigmoid(units.Sum(kInput)) * Tanh(units.Sum(kCell)));
    units.Write(cell, cells);
    return Sigmoid(units.Sum(kOutput)) * Tanh(cell);
  }

  float* cells;
};

enum GruGate { kUpdate, kReset, kHidden };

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
  const auto run = [&]<typename Gating>(const Gating& gating) {
    Recurrence<LIMBER_TILE, Gating>(launch, a, gating).Run();
  };
  const int64_t size = a.batch * a.hidden;
  switch (a.cell) {
    case RecurrentCell::kLstm:
      Initialize(a, a.initial_cell, a.final_cell);
      return run(Lstm{a.final_cell});
    case RecurrentCell::kGru:
      return run(ResetBeforeProduct{a.workspace + size, a.workspace + 2 * size});
    case RecurrentCell::kGruLinearBeforeReset: return run(ResetAfterProduct{a.reset_bias});
  }
}

}  // namespace limber::cpu
